#include "kernels/expr/elementwise.hpp"
#include "kernels/ops.hpp"
#include "runtime/expr/formula.hpp"

namespace flowrun {
namespace {

// A tone moves a signal to a frequency that can't be known, and conj mirrors it.
bool retunes(const Formula& part) {
  return (part.form == Formula::Form::name && part.text == "i") ||
         (part.form == Formula::Form::call && (part.text == "index" || part.text == "conj")) ||
         std::ranges::any_of(part.args, retunes);
}

// Each axis is described by the first input that runs along it.
void keep_axes(const Node& node, const Stream& out) {
  const auto hidden = [](const Stream& stream) {
    return stream.axis == StreamAxis::absent ? 1U : 0U;
  };
  for (const Stream& in : node.inputs) {
    for (size_t axis = hidden(in); axis <= in.frame.size(); ++axis) {
      const bool runs_along = axis == 0 ? in.axis == out.axis
                                        : in.frame.size() == out.frame.size() &&
                                              in.frame[axis - 1] == out.frame[axis - 1];
      if (runs_along && node.result_meta.axis(axis - hidden(out)).unit == Scale::Unit::none)
        node.result_meta.set_axis(axis - hidden(out), in.meta.axis(axis - hidden(in)));
    }
  }
}

Stream lower(const Node& node) {
  const Field formula = node.args["expr"];
  const Stream out = apply_formula(node, formula, node.inputs, node.input_names, node.position);
  keep_axes(node, out);
  // A second stream may be a tone too.
  if (retunes(parse_formula(formula.formula())) ||
      std::ranges::count(node.inputs, StreamAxis::present, &Stream::axis) > 1)
    node.result_meta.forget_tuning();
  return with_result_dtype(node, out);
}

}  // namespace

OpSpec expr_op() {
  return {"expr",
          "Computes each element from an expression. The input is `x`, or `in: {a: left, b: "
          "right}` names several.",
          Arity::several,
          {{"expr", Takes::text, "Python's operators and NumPy's functions.", "", true},
           result_dtype_key()},
          lower};
}

}  // namespace flowrun
