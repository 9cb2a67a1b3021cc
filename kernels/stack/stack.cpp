#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

constexpr size_t kMostInputs = 64;

// Beside a stream, a result that has no stream axis lends its first.
std::vector<Stream> inputs_of(const Node& node) {
  std::vector<Stream> inputs = node.inputs;
  const auto is_absent = [](const Stream& in) { return in.axis == StreamAxis::absent; };
  if (std::ranges::all_of(inputs, is_absent)) return inputs;
  for (Stream& in : inputs) {
    if (!is_absent(in)) continue;
    if (in.frame.empty()) throw InputError{"a scalar can't be stacked with a stream"};
    in = as_stream(node.graph, in);
  }
  return inputs;
}

void require_one_shape(const Node& node, std::span<const Stream> inputs) {
  for (size_t k = 1; k < inputs.size(); ++k) {
    if (inputs[k].frame == inputs[0].frame) continue;
    throw InputError{fmt::format("the frames of '{}' have the shape {}, but those of '{}' have {}",
                                 node.input_names[0], shape_text(inputs[0].frame),
                                 node.input_names[k], shape_text(inputs[k].frame))};
  }
}

Stream lower(const Node& node) {
  if (node.inputs.size() > kMostInputs)
    node.args["in"].refuse(fmt::format("stack takes at most {} inputs", kMostInputs));
  const std::vector<Stream> inputs = inputs_of(node);
  require_one_shape(node, inputs);
  node.keep_axes();
  const bool is_record =
      inputs[0].frame.empty() && node.args.has("in") && !node.args["in"].item().keys.empty();
  return is_record ? as_record(node.graph, node.input_names, inputs) : stacked(node.graph, inputs);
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
