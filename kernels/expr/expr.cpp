#include "kernels/expr/elementwise.hpp"
#include "kernels/ops.hpp"

namespace flowrun {

OpSpec expr_op() {
  return {"expr",
          "Computes each element from an expression. The input is `x`, or `in: {a: left, b: "
          "right}` names several.",
          Arity::several,
          {{"expr", Takes::text, "Python's operators and NumPy's functions.", "", true},
           result_dtype_key()},
          [](const Node& node) {
            return with_result_dtype(node, apply_formula(node, node.args["expr"], node.inputs,
                                                         node.input_names, node.position));
          }};
}

}  // namespace flowrun
