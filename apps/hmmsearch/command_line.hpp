#pragma once

#include <span>

#include "apps/flowrun/arguments.hpp"
#include "kernels/hmmsearch/search.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun::hmm {

// What positions in the job that a command line is turned into begin with.
inline constexpr const char* kMadeUpJob = "flowrun-hmmsearch";

// What the command line of one of HMMER's programs asks for: a job, unless it is one of the others.
struct Request {
  bool wants_help = false;
  std::vector<int> architectures{};  // to compile the kernels for
  JobSource job{};
  Arguments arguments{};
};

// Throws InputError.
Request read_command_line(Program program, std::span<char*> words);

std::string help_for(Program program, const OpSpec& op);

}  // namespace flowrun::hmm
