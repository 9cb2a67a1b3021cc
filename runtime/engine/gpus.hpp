#pragma once

#include "runtime/base/workers.hpp"
#include "runtime/engine/completion.hpp"
#include "runtime/engine/machine.hpp"
#include "runtime/engine/mirror.hpp"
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
  std::vector<std::unique_ptr<Mirror>> mirrors{};  // only of the first
};

// Each is given feeders as the scheme says, on the cores nearest to it.
std::vector<Gpu> start_gpus(Machine& machine, const Plan& plan, Scheme scheme, int threads);

}  // namespace flowrun
