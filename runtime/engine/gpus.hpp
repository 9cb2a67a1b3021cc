#pragma once

#include "runtime/base/workers.hpp"
#include "runtime/engine/completion.hpp"
#include "runtime/engine/machine.hpp"
#include "runtime/engine/staging.hpp"
#include "runtime/plan/planner.hpp"

namespace flowrun {

// One entry in a run's list of GPUs, with what feeds it. Two may be the same card.
struct Gpu {
  Accelerator* device;
  std::unique_ptr<Staging> staging;
  std::unique_ptr<Completion> completion;
  // The threads that read, upload and launch its chunks; none if TBB's workers do.
  std::shared_ptr<BlockingWorkers> feeders{};
  int feeder_count = 0;
  Memory tiers{};  // only of the first
  // For the slots of one pass after another, and how much of it the present one has taken.
  Memory slots{};
  int64_t slot_bytes = 0;
  int64_t taken_bytes = 0;

  // For a segment's slots, until the end of its pass.
  Memory take(int64_t bytes);
};

// Each is given feeders as the scheme says, on the cores nearest to it. The memory for all passes
// is taken now, since only a job that hasn't started can always be planned again.
std::vector<Gpu> start_gpus(Machine& machine, const Plan& plan, Scheme scheme, int threads);

}  // namespace flowrun
