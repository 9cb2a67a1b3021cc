#include "kernels/common/records.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

constexpr size_t kMostInputs = 64;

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
  node.keep_axes();
  const bool is_record =
      node.in().frame.empty() && node.args.has("in") && !node.args["in"].item().keys.empty();
  return is_record ? as_record(node.graph, node.input_names, node.inputs)
                   : stacked(node.graph, node.inputs);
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
