#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

const Registry& builtin_ops();

}  // namespace flowrun
