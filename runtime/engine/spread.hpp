#pragma once

#include "runtime/plan/graph.hpp"

namespace flowrun {

// The CPU kernel of a step that shares its chunks with a bulky one. Those chunks are too few to
// keep the cores busy, so it computes each in pieces on all of them, if the step allows.
Kernel spread_kernel(const Value& value, int64_t capacity);

}  // namespace flowrun
