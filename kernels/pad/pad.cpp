#include <cmath>

#include "kernels/common/joining.hpp"
#include "kernels/common/lookup.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/known_length.hpp"
#include "kernels/permute/permute.hpp"
#include "runtime/base/voxels.hpp"
#include "runtime/expr/codec.hpp"
#include "runtime/expr/formula.hpp"

namespace flowrun {
namespace {

using stencil::Boundary;

Halo edges_of(const Args& args) {
  const Shape widths = args["width"].integers(0);
  if (widths.empty() || widths.size() > 2) args["width"].refuse("expected [before, after]");
  const Boundary boundary = boundary_of(args);
  if (boundary != Boundary::constant && args.has("fill"))
    args["fill"].refuse("goes with boundary: constant");
  return {widths.front(), widths.back(), boundary};
}

// A fraction is rounded, as NumPy would. But a fill mustn't become infinite, nor a whole number,
// which may mark missing data, another one.
bool can_hold(DType floats, double fill) {
  if (!std::isfinite(fill) || fill != std::floor(fill)) return true;
  if (floats == DType::float16)
    return codec::float16::decode(codec::float16::encode(static_cast<float>(fill))) == fill;
  if (floats == DType::bfloat16)
    return codec::bfloat16::decode(codec::bfloat16::encode(static_cast<float>(fill))) == fill;
  // Beyond 2^53 every float64 is whole, whatever was typed.
  const double narrow = static_cast<float>(fill);
  return narrow == fill || (std::abs(fill) > 0x1p53 && std::isfinite(narrow));
}

Stream widened_for(const Stream& in, const Number& fill) {
  const double value = constant_value(fill.re).value_or(0);
  if (!is_inexact(in.dtype()) || in.value.precision == Reg::f64 || can_hold(in.dtype(), value))
    return in;
  return in.with(to_float(in.value, can_hold(DType::float32, value) ? Reg::f32 : Reg::f64));
}

Stream with_edges(const Node& node, const Stream& in, int axis, const Halo& edges) {
  Builder& graph = node.graph;
  const Field fill = node.args["fill"];
  const Number constant = fill.blame([&] { return evaluate(parse_formula(fill.formula()), {}); });
  if (constant.im || constant_value(constant.re) != 0)
    return extended(graph, widened_for(in, constant), axis, edges, constant);
  if (axis == 0 && edges.frames() > 0 && edges.boundary != Boundary::constant) {
    graph.lengths().derived(in.length, [](Extent frames) {
      if (frames.final && frames.count == 0)
        throw InputError{"an empty axis can be padded only with boundary: constant"};
      return frames;
    });
  }
  return extended(graph, in, axis, edges);
}

void move_start(const Node& node, int axis, const Halo& edges) {
  const int64_t before = edges.before;
  node.keep_axes();
  node.result_meta.keep_quantity(node.in().meta);
  Scale scale = node.in().meta.axis(axis);
  if (before > 0 && (axis == 0 || scale.is_time())) node.result_meta.forget_start();
  if (before > 0) scale.captures = nullptr;
  if (before > 0 && node.in().meta.axis(axis).captures) node.result_meta.forget_tuning();
  scale.start -= static_cast<double>(before) * scale.step();
  scale.dimension.coordinate =
      with_more_voxels(scale.dimension.coordinate.get(), before, edges.frames() - before);
  node.result_meta.set_axis(axis, scale);
}

Stream pad(const Node& node, const Stream& in) {
  Builder& graph = node.graph;
  const int axis = axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta);
  const Halo edges = edges_of(node.args);
  move_start(node, axis, edges);
  if (axis == 0 || !is_too_long_to_hold(graph, in, axis, in.frame[axis - 1] + edges.frames()))
    return with_edges(node, in, axis, edges);
  const Stream whole = as_stream(graph, with_known_length(node));
  if (graph.lengths().known(whole.length) == 0) return with_edges(node, in, axis, edges);
  return moved_axis(graph, with_edges(node, moved_axis(graph, whole, axis, 0), 0, edges), 0, axis);
}

Key pad_boundary_key() {
  Key key = boundary_key();
  key.help = "What is added, as for `stencil`. `reflect` repeats the edge: NumPy's `symmetric`.";
  key.fallback = "constant";
  return key;
}

}  // namespace

OpSpec pad_op() {
  return {"pad",
          "`np.pad` along one axis.",
          Arity::one,
          {{"width", Takes::integers, "The entries to add, as `[before, after]` or one for both.",
            "", true},
           {"axis", Takes::integer, "The axis to lengthen.", "0"},
           pad_boundary_key(),
           {"fill", Takes::text, "The constant. A type that can't hold it is widened.", "0"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(), [&](const Stream& in) { return pad(node, in); });
          }};
}

}  // namespace flowrun
