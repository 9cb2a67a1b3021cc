#pragma once

#include "runtime/plan/planner.hpp"

namespace flowrun {

// The most bytes of one store that a checkpoint takes.
inline constexpr int64_t kLargestSaved = 256 * MiB;

// Why an interrupted run of this plan must start again, or "" if it can resume.
std::string obstacle_to_resuming(const Plan& plan);

// All that a checkpoint's state depends on. Chunk sizes and slots are no part of it.
std::string structure_of(const Plan& plan);

}  // namespace flowrun
