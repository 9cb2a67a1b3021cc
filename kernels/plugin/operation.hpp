#pragma once

#include <flowrun/op.hpp>
#include <mutex>

#include "runtime/plan/op.hpp"

namespace flowrun {

// Lowers a node to calls of code that is already compiled. If that isn't thread-safe, every call
// holds `one_call`, which all the nodes that use the code share.
Stream lower_operation(const Node& node, const Operation& operation, std::mutex& one_call);

}  // namespace flowrun
