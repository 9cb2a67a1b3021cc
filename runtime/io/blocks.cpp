#include "runtime/io/blocks.hpp"

namespace flowrun {

Blocks::Blocks(std::vector<Edges> edges) : edges_{std::move(edges)} {
  for (const Edges& own : edges_) {
    int64_t largest = 0;
    for (size_t k = 1; k < own.size(); ++k) largest = std::max(largest, own[k] - own[k - 1]);
    array_.push_back(own.back());
    frame_.push_back(largest);
    count_ = times(count_, std::ssize(own) - 1);
  }
}

Blocks Blocks::regular(const Shape& array, const Shape& block) {
  std::vector<Edges> edges(array.size());
  for (size_t axis = 0; axis < array.size(); ++axis) {
    for (int64_t at = 0; at < array[axis]; at += block[axis]) edges[axis].push_back(at);
    edges[axis].push_back(array[axis]);
  }
  return Blocks{std::move(edges)};
}

std::vector<Range> Blocks::box_of(int64_t block) const {
  std::vector<Range> box(edges_.size());
  for (size_t axis = box.size(); axis-- > 0; block /= along(axis))
    box[axis] = {edges_[axis][block % along(axis)], edges_[axis][block % along(axis) + 1]};
  return box;
}

// A run is a row of the last axis that is cut, with all the axes after it.
GatheredSource::Runs Blocks::runs(int64_t item_bytes) const {
  using Run = GatheredSource::Run;
  size_t last = edges_.size() - 1;
  for (; last > 0 && along(last) == 1; --last) item_bytes *= array_[last];
  return [blocks = std::make_shared<const Blocks>(*this), last, item_bytes,
          bytes = item_bytes * elements(std::span{frame_}.first(last + 1))](int64_t offset) {
    int64_t block = offset / bytes;
    int64_t within = offset % bytes / item_bytes;
    const int64_t row = blocks->frame_[last] * item_bytes;
    const Run padding{Run::kZeros, row - offset % row};
    Run run{offset % item_bytes, 0};
    int64_t stride = item_bytes;
    for (size_t axis = last + 1; axis-- > 0; stride *= blocks->array_[axis]) {
      const int64_t* edge = &blocks->edges_[axis][block % blocks->along(axis)];
      const int64_t at = edge[0] + within % blocks->frame_[axis];
      if (at >= edge[1]) return padding;
      if (axis == last) run.bytes = (edge[1] - at) * item_bytes - run.from;
      run.from += at * stride;
      block /= blocks->along(axis);
      within /= blocks->frame_[axis];
    }
    return run;
  };
}

}  // namespace flowrun
