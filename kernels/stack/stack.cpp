#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

// The result is an expression that computes every input at each place and keeps one.
constexpr size_t kMostInputs = 64;
constexpr double kWorthABuffer = 4;

void require_one_shape(const Node& node) {
  const Stream& first = node.in();
  for (size_t k = 1; k < node.inputs.size(); ++k) {
    const Stream& in = node.inputs[k];
    if ((in.axis == StreamAxis::absent) != (first.axis == StreamAxis::absent))
      throw InputError{"either all of the inputs must be streams, or none"};
    if (in.frame == first.frame) continue;
    throw InputError{fmt::format("the frames of '{}' have the shape {}, but those of '{}' have {}",
                                 node.input_names[0], shape_text(first.frame), node.input_names[k],
                                 shape_text(in.frame))};
  }
}

Stream lower(const Node& node) {
  if (node.inputs.size() > kMostInputs)
    node.args["in"].refuse(fmt::format("stack takes at most {} inputs", kMostInputs));
  require_one_shape(node);
  Builder& graph = node.graph;
  Access view = Access::dense(node.in().frame);
  view.axes.push_back({std::ssize(node.inputs), 0});
  Stream out{{}, view.frame(), node.in().length, node.in().axis};
  for (const Stream& in : node.inputs) {
    out.length = graph.lengths().joined(out.length, in.length);
    out.axis = std::min(out.axis, in.axis);
  }

  const Expr place = coordinate(out.frame, static_cast<int>(out.frame.size()));
  for (int k = 0; const Stream& in : node.inputs) {
    const bool costly = Program{std::array{in.value.re, in.value.im}}.cost() > kWorthABuffer;
    const Stream spread = graph.view(costly ? graph.materialize(in) : in, view, out.length);
    out.value = k == 0 ? spread.value : chosen(equal(place, integer(k)), spread.value, out.value);
    out.fused.insert(spread.fused.begin(), spread.fused.end());
    ++k;
  }
  node.keep_axes();
  if (node.in().frame.empty() && node.args.has("in") && !node.args["in"].item().keys.empty())
    out.fields = node.input_names;
  return out;
}

}  // namespace

OpSpec stack_op() {
  return {"stack",
          "`np.stack(inputs, axis=-1)`. Scalars under a map of names become records, whose names "
          "head the columns of a .csv file.",
          Arity::several,
          {},
          lower};
}

}  // namespace flowrun
