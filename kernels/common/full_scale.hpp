#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// Integers that were stored as this type, centred and scaled to ±1. Floats stay as they are.
Stream normalized(const Stream& in, DType stored);
// The reverse for a real type, still in floats.
Stream denormalized(const Stream& in, DType to);

}  // namespace flowrun
