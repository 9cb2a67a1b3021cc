#include "runtime/expr/access.hpp"

#include <cstdlib>

namespace flowrun {

Access Access::dense(const Shape& frame) {
  Access access;
  access.axes.resize(frame.size() + 1);
  int64_t stride = 1;
  for (size_t k = frame.size(); k > 0; --k) {
    access.axes[k] = {frame[k - 1], stride};
    stride = times(stride, frame[k - 1]);
  }
  access.axes[0] = {0, stride};
  return access;
}

Shape Access::frame() const {
  Shape sizes;
  for (size_t k = 1; k < axes.size(); ++k) sizes.push_back(axes[k].size);
  return sizes;
}

int64_t Access::at(int64_t index) const {
  int64_t position = offset;
  for (size_t k = axes.size() - 1; k > 0; --k) {
    position += index % axes[k].size * axes[k].stride;
    index /= axes[k].size;
  }
  return position + index * axes[0].stride;
}

Reach Access::reach() const {
  Reach reach{elements(frame()), axes[0].stride, offset, offset + 1};
  for (size_t k = 1; k < axes.size(); ++k) {
    const int64_t span = (axes[k].size - 1) * axes[k].stride;
    (span < 0 ? reach.begin : reach.end) += span;
  }
  return reach;
}

Access Access::simplified() const {
  Access simple{{{0, axes[0].stride}}, offset};
  for (size_t k = 1; k < axes.size(); ++k) {
    const auto [size, stride] = axes[k];
    Axis& last = simple.axes.back();
    if (size == 1) continue;
    if (last.stride == size * stride) {
      last = {last.size * size, stride};
    } else {
      simple.axes.push_back(axes[k]);
    }
  }
  return simple;
}

// Each outer axis must step along one of ours, or be split until its parts do, and no sum of steps
// may carry from one of our axes into the next.
std::optional<Access> Access::through(const Access& outer) const {
  const Access grid = dense(frame());
  std::vector<Range> visited(axes.size());  // coordinates on our axes, both ends included
  int64_t rest = outer.offset;
  Access result{{}, offset};
  for (size_t k = 0; k < axes.size(); ++k) {
    const int64_t coordinate = floor_div(rest, grid.axes[k].stride);
    rest -= coordinate * grid.axes[k].stride;
    visited[k] = {coordinate, coordinate};
    result.offset += times(coordinate, axes[k].stride);
  }

  std::vector<Axis> pending = outer.simplified().axes;
  while (!pending.empty()) {
    auto [size, stride] = pending.back();
    pending.pop_back();
    size_t own = 0;
    while (stride != 0 && grid.axes[own].stride > std::abs(stride)) ++own;
    if (stride % grid.axes[own].stride != 0) return std::nullopt;
    const int64_t step = stride / grid.axes[own].stride;
    if (own > 0 && (size == 0 || std::abs(step) * (size - 1) >= axes[own].size)) {
      const int64_t inner = axes[own].size / std::abs(step);
      if (axes[own].size % step != 0 || size % inner != 0) return std::nullopt;
      pending.push_back({size / inner, stride * inner});
      size = inner;
    }
    if (own > 0) (step < 0 ? visited[own].begin : visited[own].end) += step * (size - 1);
    result.axes.insert(result.axes.begin(), {size, times(step, axes[own].stride)});
  }

  for (size_t k = 1; k < axes.size(); ++k) {
    if (visited[k].begin < 0 || visited[k].end >= axes[k].size) return std::nullopt;
  }
  return result.simplified();
}

}  // namespace flowrun
