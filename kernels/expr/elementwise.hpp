#pragma once

#include "runtime/expr/formula.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// A formula over named streams, which are broadcast against each other. If it names none, it takes
// the first one's shape. Every other one must be used. `seed` is for uniform() and normal().
Stream apply_formula(const Node& node, const Field& formula, std::span<const Stream> inputs,
                     std::span<const std::string> names, int64_t seed);
Stream apply_formula(const Node& node, const Formula& formula, std::span<const Stream> inputs,
                     std::span<const std::string> names, int64_t seed);

// Applies a node's optional `dtype`.
Key result_dtype_key();
Stream with_result_dtype(const Node& node, const Stream& result);

}  // namespace flowrun
