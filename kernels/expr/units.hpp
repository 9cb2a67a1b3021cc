#pragma once

#include "runtime/expr/formula.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// Gives a formula's result the `units` of its inputs, if it can't have changed them.
void keep_units(const Node& node, const Formula& formula);

}  // namespace flowrun
