#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// What is generated from the keys that ops declare.
std::string list_ops(const Registry& registry);
std::string describe_op(const OpSpec& op);
std::string reference_page(const Registry& registry);
std::string job_schema(const Registry& registry);

}  // namespace flowrun
