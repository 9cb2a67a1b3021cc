#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

const Registry& builtin_ops();

// The ops, with these in place of any of the same names.
Registry with_ops(Registry registry, const Registry& own);

// Whether some node of the job names this op.
bool has_op(const JobSource& source, std::string_view op);

}  // namespace flowrun
