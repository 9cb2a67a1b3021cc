#pragma once

#include <flowrun/slices.hpp>

#include "runtime/plan/op.hpp"

namespace flowrun {

// Reads the array through a cache of boxes, which counts against `host_memory`.
// All its bytes, as a flat stream of `dtype`.
Stream sliced_stream(const Node& node, const Slices& slices, DType dtype, int length);

}  // namespace flowrun
