#pragma once

#include <flowrun/slices.hpp>

#include "runtime/plan/op.hpp"

namespace flowrun {

// Reads the array through a cache of boxes, which counts against `host_memory`.
std::shared_ptr<Source> sliced_source(const Node& node, const Slices& slices);

}  // namespace flowrun
