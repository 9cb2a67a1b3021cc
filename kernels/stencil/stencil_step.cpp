#include "kernels/stencil/stencil_step.hpp"

#include <array>

#include "embedded/grid.hpp"
#include "embedded/stencil.hpp"
#include "kernels/common/weighted_sum.hpp"

namespace flowrun {
namespace {

using stencil::Grid;
using stencil::Tap;

// The interior of a row is one weighted sum, and each element near its ends is another.
template <class T>
void correlate_on_cpu(const Stencil& stencil, const Launch& launch) {
  Grid grid = stencil.grid;
  if (grid.stream_axis >= 0) grid.size[grid.stream_axis] = launch.frames;
  Range interior{0, grid.size[2]};
  for (const Tap& tap : stencil.taps) {
    interior = {std::max(interior.begin, -tap.offset[2]),
                std::min(interior.end, grid.size[2] - tap.offset[2])};
  }
  std::vector<i64> offsets(stencil.taps.size());
  std::vector<T> weights(stencil.taps.size());
  for (int64_t first = launch.out.begin, count = 0; first < launch.out.end; first += count) {
    const Grid::Point point = grid.point_of(first);
    const bool inside = point.at[2] >= interior.begin && point.at[2] < interior.end;
    count = inside ? std::min(interior.end - point.at[2], launch.out.end - first) : 1;
    size_t used = 0;
    for (const Tap& tap : stencil.taps) {
      weights[used] = static_cast<T>(tap.weight);
      used += grid.reach(point, tap, offsets[used]) ? 1 : 0;
    }
    weighted_sum(launch.out.at<T>(first), count, launch.in[0].at<T>(first),
                 std::span{offsets}.first(used), weights.data());
  }
}

// Each step but the last also computes the halo that the next one reads, in the workspace.
class StencilStep final : public Step {
 public:
  StencilStep(Builder& graph, Stencil stencil, const Stream& in)
      : stencil_{std::move(stencil)}, type_{in.value.re->type} {
    granule = stencil_.grid.stream_axis >= 0 ? in.frame_size() : elements(stencil_.grid.size);
    const Range halo = halo_of(stencil_.steps);
    inputs = {graph.input(in, {granule, granule, halo.begin, granule + halo.end})};
    measured = in.length;
    const std::optional<int64_t> frames = graph.lengths().known(in.length);
    most_elements_ = frames ? *frames * in.frame_size() : kMaxElements;
    cost = static_cast<double>(stencil_.steps) *
           (2 + static_cast<double>(std::ssize(stencil_.taps) * size_of(type_)) / 8);
  }

  int64_t workspace(int64_t capacity, Place) const override {
    return std::min<int64_t>(stencil_.steps - 1, 2) * half_bytes(capacity);
  }

  Kernel cpu_kernel(int64_t capacity) const override {
    const auto correlate = type_ == Reg::f32 ? correlate_on_cpu<f32> : correlate_on_cpu<f64>;
    return repeated([this, correlate](const Launch& launch) { correlate(stencil_, launch); },
                    capacity);
  }

  std::string cuda_source() const override {
    std::string taps;
    for (const auto& [offset, weight] : stencil_.taps)
      taps += fmt::format("{{{{{}}}, {:a}}}, ", fmt::join(offset, ", "), weight);
    std::array<std::string, 3> sizes;
    for (int axis = 0; axis < 3; ++axis)
      sizes[axis] =
          axis == stencil_.grid.stream_axis ? "frames" : std::to_string(stencil_.grid.size[axis]);
    const int64_t count = std::ssize(stencil_.taps);
    return embedded::grid +
           fmt::format(R"(
using T = {};
constexpr int kTapCount = {}, kUnroll = {};
__device__ constexpr stencil::Tap kTaps[] = {{{}{{}}}};
FLOWRUN_INLINE stencil::Grid grid_of(i64 frames) {{ return {{{{{}}}, stencil::Boundary({}), {}}}; }}
)",
                       name_of(type_), count, count <= 32 ? 32 : 1, taps, fmt::join(sizes, ", "),
                       static_cast<int>(stencil_.grid.boundary), stencil_.grid.stream_axis) +
           embedded::stencil;
  }

  Kernel cuda_kernel(const Module& module, int64_t capacity) const override {
    return repeated(
        [correlate = module.function("correlate")](const Launch& launch) {
          correlate(launch, launch.out.end - launch.out.begin);
        },
        capacity);
  }

 private:
  Range halo_of(int64_t steps) const {
    return {times(steps * stencil_.halo.begin, granule), times(steps * stencil_.halo.end, granule)};
  }
  int64_t half_bytes(int64_t capacity) const {
    return round_up(
        std::min(capacity + halo_of(stencil_.steps - 1).size(), most_elements_) * size_of(type_),
        256);
  }

  Kernel repeated(Kernel one_step, int64_t capacity) const {
    return [this, one_step = std::move(one_step),
            half = half_bytes(capacity)](const Launch& launch) {
      Buffer from = launch.in[0];
      Launch step = launch;
      step.in = {&from, 1};
      for (int64_t left = stencil_.steps - 1; left > 0; --left) {
        const Range halo = halo_of(left);
        const Range range = Range{launch.out.begin + halo.begin, launch.out.end + halo.end}.clamped(
            launch.in[0].total);
        step.out = {launch.work + (left - 1) % 2 * half, range.begin, range.end, from.total};
        one_step(step);
        from = step.out;
      }
      step.out = launch.out;
      one_step(step);
    };
  }

  Stencil stencil_;
  Reg type_;
  int64_t most_elements_;
};

}  // namespace

std::shared_ptr<Step> make_stencil_step(Builder& graph, const Stencil& stencil, const Stream& in) {
  return std::make_shared<StencilStep>(graph, stencil, in);
}

}  // namespace flowrun
