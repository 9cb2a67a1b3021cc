#pragma once

#include <flowrun/function.hpp>

#include "runtime/plan/op.hpp"

namespace flowrun {

// An op with the keys of `python`, whose functions this interpreter finds.
OpSpec function_op(std::string name, Interpreter interpreter);

}  // namespace flowrun
