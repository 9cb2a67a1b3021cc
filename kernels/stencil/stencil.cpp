#include "kernels/common/coefficients.hpp"
#include "kernels/common/halo.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/stencil/stencil_step.hpp"

namespace flowrun {
namespace {

Stencil stencil_of(const Node& node, const Stream& in) {
  constexpr int64_t kMostSteps = 1'000'000;
  const Field field = node.args["weights"];
  const Coefficients weights = read_coefficients(node, field);
  const int rank = static_cast<int>(weights.shape.size());
  const Shape array = concat({1}, in.frame);
  if (!weights.im.empty()) field.refuse("must be real");
  if (rank > std::min<int64_t>(3, std::ssize(array))) {
    field.refuse(
        fmt::format("these have {} axes, but may have at most 3, and no more than the data's {}",
                    rank, array.size()));
  }
  Stencil result{{{1, 1, 1}, boundary_of(node.args), -1}, {}};
  result.steps = node.args["steps"].integer(1, kMostSteps);
  std::copy(array.end() - rank, array.end(), std::end(result.grid.size) - rank);
  if (rank == std::ssize(array)) {
    result.grid.stream_axis = 3 - rank;
    result.halo = {-(weights.shape[0] / 2), weights.shape[0] / 2};
  }
  const Shape sizes = concat(Shape(3 - rank, 1), weights.shape);
  for (int64_t k = 0; k < std::ssize(weights.re); ++k) {
    if (weights.re[k] == 0) continue;
    result.taps.push_back({{k / sizes[2] / sizes[1] - sizes[0] / 2,
                            k / sizes[2] % sizes[1] - sizes[1] / 2, k % sizes[2] - sizes[2] / 2},
                           weights.re[k]});
  }
  return result;
}

Stream correlate(const Node& node, const Stream& in) {
  Builder& graph = node.graph;
  const Stencil stencil = stencil_of(node, in);
  node.keep_axes();
  const auto apply = [&](const Stream& array) {
    const Number number = to_float(array.value);
    return by_parts(array.dtype() == number.dtype ? array : array.with(number),
                    [&](const Stream& part) {
                      return graph.step(make_stencil_step(graph, stencil, part),
                                        {part.dtype(), part.frame, part.length});
                    });
  };
  const int64_t margin = stencil.steps * stencil.halo.end;
  if (stencil.grid.boundary != stencil::Boundary::wrap || margin == 0) return apply(in);

  // The stream is extended with its own other end, far enough that the new ends spoil nothing.
  const Stream extended = with_halo(graph, in, {margin, margin, stencil::Boundary::wrap});
  Access middle = Access::dense(in.frame);
  middle.offset = times(margin, in.frame_size());
  return graph.view(apply(extended), middle, in.length);
}

}  // namespace

OpSpec stencil_op() {
  return {"stencil",
          "`scipy.ndimage.correlate(x, weights, mode=boundary)` over the last 1 to 3 axes, `steps` "
          "times.",
          Arity::one,
          {{"weights", Takes::anything, "Nested lists, or a .npy or text file.", "", true},
           {"steps", Takes::integer, "How many times to apply them.", "1"},
           boundary_key()},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return correlate(node, in); });
          }};
}

}  // namespace flowrun
