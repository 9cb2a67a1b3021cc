#include "kernels/expr/elementwise.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

Stream lower(const Node& node) {
  const Stream grid{{},
                    node.args["frame"].integers(1),
                    node.graph.lengths().fixed(node.args["frames"].integer(0))};
  const int64_t seed = node.args.has("seed")
                           ? node.args["seed"].integer(0, std::numeric_limits<int64_t>::max())
                           : node.position;
  return with_result_dtype(node, apply_formula(node, node.args["expr"], {&grid, 1}, {}, seed));
}

}  // namespace

OpSpec generate_op() {
  return {"generate",
          "Makes a stream from an expression of `i`, `index(axis)`, `uniform()` and `normal()`.",
          Arity::source,
          {{"frames", Takes::integer, "The stream's length.", "", true},
           {"frame", Takes::integers, "The shape of a frame.", "[]"},
           {"expr", Takes::text, "Each call of a random function is independent.", "", true},
           result_dtype_key(),
           {"seed", Takes::integer, "By default, the node's position in the job, from 0."}},
          lower};
}

}  // namespace flowrun
