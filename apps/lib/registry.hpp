#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

Registry builtin_ops();

}  // namespace flowrun
