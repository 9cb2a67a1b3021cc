#include "kernels/common/coefficients.hpp"
#include "kernels/common/depth.hpp"
#include "kernels/common/halo.hpp"
#include "kernels/common/room.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/stencil/stencil_step.hpp"
#include "runtime/device/speeds.hpp"

namespace flowrun {
namespace {

using stencil::kAxes;

Stencil stencil_of(const Node& node, const Stream& in) {
  const Field field = node.args["weights"];
  const Coefficients weights = read_coefficients(node, field);
  const int rank = static_cast<int>(weights.shape.size());
  const Shape array = concat({node.graph.lengths().guess(in.length)}, in.frame);
  if (!weights.im.empty()) field.refuse("must be real");
  if (rank > std::min<int64_t>(3, std::ssize(array))) {
    field.refuse(
        fmt::format("these have {} axes, but may have at most 3, and no more than the data's {}",
                    rank, array.size()));
  }
  const int first_axis = rank == std::ssize(array) ? kAxes - rank : 0;
  Stencil result{{{1, 1, 1, 1}, boundary_of(node.args), first_axis}, first_axis};
  result.steps = steps_of(node.args);
  result.type = in.value.precision;
  result.grid.size[0] = elements(std::span{array}.first(array.size() - rank));
  std::copy(array.end() - rank, array.end(), std::end(result.grid.size) - rank);
  const Shape sizes = concat(Shape(kAxes - rank, 1), weights.shape);
  for (int64_t k = 0; k < std::ssize(weights.re); ++k) {
    if (weights.re[k] == 0) continue;
    stencil::Tap& tap = result.taps.emplace_back();
    tap.weight = weights.re[k];
    for (int64_t axis = kAxes - 1, rest = k; axis >= 0; rest /= sizes[axis--]) {
      tap.offset[axis] = rest % sizes[axis] - sizes[axis] / 2;
      result.radius[axis] = std::max(result.radius[axis], std::abs(tap.offset[axis]));
    }
  }
  return result;
}

// Bands stream, and fuse with other ops, so they are best unless their halos are large.
bool suits_bands(Builder& graph, const Stencil& stencil, const Stream& in) {
  constexpr int64_t kShallow = 4;
  constexpr double kAmpleChunk = 64 * MiB;
  const int axis = stencil.first_axis;
  const bool known = graph.lengths().known(in.length).has_value();
  const auto size = static_cast<double>(stencil.grid.size[axis]);
  const auto halos = static_cast<double>(2 * stencil.steps * stencil.radius[axis]);
  const bool wraps = stencil.grid.boundary == stencil::Boundary::wrap;
  if (size == 0) return true;
  if (known && wraps && 4 * halos > size) return false;
  const auto bytes = [&](double entries) {
    return (known ? std::min(entries, size + (wraps ? halos : 0)) : entries) *
           static_cast<double>(stencil.grid.stride(axis) * size_of(stencil.type) *
                               parts_of(in.dtype()));
  };
  const double buffers = static_cast<double>(std::min<int64_t>(stencil.steps, 3) + 1);
  const double room = static_cast<double>(room_for_tiles(graph.site(), 0.5)) / buffers;
  if (!known) return bytes(2 * halos + 1) <= room;
  if (stencil.steps <= kShallow || halos == 0) return bytes(3 * halos + 1) <= room / 2;
  return bytes(9 * halos) <= std::min(room / 4, kAmpleChunk);
}

DeepProblem problem_of(Builder& graph, const Stencil& stencil, const Stream& in) {
  const DType dtype = to_float(in.value).dtype;
  const int64_t bytes = bytes_of(dtype, 1);
  const auto work = static_cast<double>((std::ssize(stencil.taps) + 2) * bytes);
  const bool fuses = CudaSweeps{stencil}.most_steps() > 1;
  DeepProblem problem{
      .axes = {},
      .wraps = stencil.grid.boundary == stencil::Boundary::wrap,
      .steps = stencil.steps,
      .cell_bytes = bytes,
      // A complex window is split into its parts and joined again.
      .held_bytes = bytes_to_use(graph, in, dtype) + (is_complex(dtype) ? 2 : 1) * bytes,
      .cell_seconds = work / (graph.site().place == Place::cpu ? kSpeeds.cpu_stencil_work
                              : fuses                          ? kSpeeds.gpu_fused_stencil_work
                                                               : kSpeeds.gpu_stencil_work),
      .run_bytes = cost_of_a_run(graph, in)};
  for (int axis = stencil.first_axis; axis < kAxes; ++axis)
    problem.axes.push_back({stencil.grid.size[axis], stencil.radius[axis]});
  problem.axes[0].known = graph.lengths().known(in.length).has_value();
  return problem;
}

Stream correlate(const Node& node, const Stream& in) {
  Builder& graph = node.graph;
  Stencil stencil = stencil_of(node, in);
  node.keep_axes();
  if (suits_bands(graph, stencil, in)) return correlate_in_bands(graph, stencil, in);

  const Depth depth = choose_depth(graph.site(), problem_of(graph, stencil, in));
  Sizes window{1, 1, 1, 1};
  std::ranges::copy(depth.window, window.begin() + stencil.first_axis);
  Stream out = in;
  for (int64_t left = stencil.steps; left > 0; left -= stencil.steps) {
    stencil.steps = ceil_div(left, ceil_div(left, depth.steps));
    out = correlate_in_windows(graph, stencil, window, out);
  }
  return out;
}

}  // namespace

OpSpec stencil_op() {
  return {"stencil",
          "`scipy.ndimage.correlate(x, weights, mode=boundary)` over the last 1 to 3 axes, `steps` "
          "times.",
          Arity::one,
          {{"weights", Takes::anything, "Nested lists, or a .npy or text file.", "", true},
           steps_key("How many times to apply them."),
           boundary_key()},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return correlate(node, in); });
          }};
}

}  // namespace flowrun
