#include "embedded/grid.hpp"
#include "embedded/stencil_fused.hpp"
#include "embedded/stencil_single.hpp"
#include "kernels/stencil/stencil.hpp"
#include "runtime/base/shape.hpp"

namespace flowrun {

using stencil::kAxes;

namespace {

// New weights compile nothing, unless there are too many for a kernel's parameter.
bool passes_weights(const Stencil& stencil) { return stencil.taps.size() <= 256; }

// Launches with a Sweep, and the weights behind it.
RawCudaFunction with_weights(const Stencil& stencil, RawCudaFunction launch) {
  std::string weights;
  for (size_t k = 0; k < stencil.taps.size() && passes_weights(stencil); ++k) {
    const double wide = stencil.taps[k].weight;
    const auto narrow = static_cast<float>(wide);
    const void* weight = stencil.type == Reg::f32 ? static_cast<const void*>(&narrow) : &wide;
    weights.append(static_cast<const char*>(weight), size_of(stencil.type));
  }
  weights.append(2 * sizeof(double), '\0');  // the last entry, and the structure's padding
  return [weights, launch = std::move(launch)](void* sweep, int64_t items, void* stream) {
    std::string job =
        std::string{static_cast<const char*>(sweep), sizeof(stencil::Sweep)} + weights;
    launch(job.data(), items, stream);
  };
}

}  // namespace

// A patch takes 64 registers, or half of that if it has many neighbours to hold as well.
CudaSweeps::CudaSweeps(const Stencil& stencil) {
  constexpr int64_t kMostTaps = 81;
  constexpr double kWorthFusing = 0.2;
  const auto [unused, back, up, left] = stencil.radius;
  const int64_t words = size_of(stencil.type) / 4;
  const int64_t radius = std::max<int64_t>({back, up, left, 1});
  int64_t rim = 0;
  if (back > 0) {
    planes_ = 16 / words;
    rows_ = columns_ = 2;
    rim = radius > 1 ? 0 : words == 1 ? 3 : 2;
  } else if (up > 0) {
    rows_ = words == 1 && radius == 1 ? 16 : 8;
    columns_ = 4;
    rim = radius > 3 ? 0 : rows_ == 16 ? 12 : 8;
  } else {
    warps_ = 1;
    columns_ = 16;
    rim = radius > columns_ ? 0 : 48;
  }
  const int64_t steps = std::min(stencil.steps, rim / radius);
  double useful = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t size = std::max<int64_t>(1, stencil.grid.size[axis]);
    const int64_t blocks = ceil_div(size, tile()[axis] - 2 * steps * stencil.radius[axis]);
    useful *= static_cast<double>(size) / static_cast<double>(blocks * tile()[axis]);
  }
  if (steps > 1 && std::ssize(stencil.taps) <= kMostTaps && useful >= kWorthFusing) steps_ = steps;
}

// The inner sizes are compiled in, which turns divisions into products and strides into offsets.
std::string CudaSweeps::source(const Stencil& stencil) const {
  std::string taps;
  bool has_corners = false;
  for (const auto& [offset, weight] : stencil.taps) {
    taps += fmt::format("{{{{{}}}, {:a}}}, ", fmt::join(offset, ", "),
                        passes_weights(stencil) ? 0 : weight);
    has_corners |= offset[2] != 0 && offset[3] != 0;
  }
  std::array<std::string, kAxes> sizes;
  for (int axis = 0; axis < kAxes; ++axis) {
    sizes[axis] = axis == stencil.first_axis ? fmt::format("job.grid.size[{}]", axis)
                                             : std::to_string(stencil.grid.size[axis]);
  }
  const std::string common =
      embedded::grid + fmt::format(R"(
using T = {};
constexpr int kTapCount = {}, kPassed = {}, kFirstAxis = {};
__device__ constexpr stencil::Tap kTaps[] = {{{}{{}}}};
__device__ constexpr i64 kRadius[] = {{{}}};
struct Job : stencil::Sweep {{
  T weights[kPassed + 1];
  FLOWRUN_INLINE T weight(int k) const {{ return kPassed > 0 ? weights[k] : T(kTaps[k].weight); }}
}};
FLOWRUN_INLINE stencil::Grid grid_of(const stencil::Sweep& job) {{
  return {{{{{}}}, stencil::Boundary({}), {}}};
}}
)",
                                   name_of(stencil.type), stencil.taps.size(),
                                   passes_weights(stencil) ? stencil.taps.size() : 0,
                                   stencil.first_axis, taps, fmt::join(stencil.radius, ", "),
                                   fmt::join(sizes, ", "), static_cast<int>(stencil.grid.boundary),
                                   stencil.grid.stream_axis);
  if (steps_ == 1) return common + embedded::stencil_single;
  return common +
         fmt::format(
             R"(
constexpr int kWarps = {}, kPlanes = {}, kRows = {}, kColumns = {}, kBlocksAtOnce = {};
constexpr bool kHasCorners = {};
)",
             warps_, planes_, rows_, columns_, 16 / warps_, has_corners) +
         embedded::stencil_fused;
}

Sweeper CudaSweeps::sweeper(const Stencil& stencil, const Module& module) const {
  if (steps_ == 1) {
    return [axis = stencil.first_axis,
            launch = with_weights(stencil, module.raw_function("sweep", {}))](stencil::Sweep job,
                                                                              void* stream) {
      launch(&job, (job.box.end[axis] - job.box.begin[axis]) * job.grid.stride(axis), stream);
    };
  }
  const LaunchStyle style{
      .loops = false,
      .shared_bytes = static_cast<int>(elements(tile()) * size_of(stencil.type)),
      .threads = static_cast<int>(32 * warps_)};
  return [tile = tile(), radius = stencil.radius, threads = style.threads,
          launch = with_weights(stencil, module.raw_function("sweep", style))](stencil::Sweep job,
                                                                               void* stream) {
    int64_t blocks = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      blocks *= ceil_div(job.box.end[axis] - job.box.begin[axis],
                         tile[axis] - 2 * radius[axis] * job.steps);
    }
    launch(&job, blocks * threads, stream);
  };
}

}  // namespace flowrun
