#pragma once

#include "kernels/common/user_step.hpp"
#include "kernels/kernel/user_source.hpp"

namespace flowrun {

struct KernelEntry {
  UserSource source;
  std::string name;
  UserSource::Function function;
  std::vector<UserParam> params;
  std::vector<std::string> inputs;  // their names, if the job gives them any
  std::vector<std::string> tables;
};

// The text that both compilers get: the user's source, then a driver that calls its entry. The last
// of the step's operands are its tables. If `record` is given, the step's input is a Batch,
// and that is what the entry makes of each of its records.
std::string kernel_program(const KernelEntry& entry, const UserStep& step, int threads_per_block,
                           const std::optional<UserStep::Result>& record);

// The driver's `Call::params`.
std::vector<std::intptr_t> param_words(const KernelEntry& entry);

}  // namespace flowrun
