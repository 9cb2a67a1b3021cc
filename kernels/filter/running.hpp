#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// The sum, the least or the greatest of each run of `size` entries along an axis, which is left
// `size - 1` shorter. `op` is add, min or max, and the input is real.
Stream running(Builder& graph, const Stream& in, int axis, int64_t size, Op op);

}  // namespace flowrun
