#pragma once

#include <future>

#include "runtime/engine/machine.hpp"
#include "runtime/plan/planner.hpp"

namespace flowrun {

// Chooses a job's devices and caps from what the machine has. Ranks that share a job come to plans
// with the same chunks.
class Placement {
 public:
  explicit Placement(Machine& machine) : machine_{machine} {}

  // Gives this rank its part of the host's cores and memory, unless the job names its own.
  void share_host(Settings& settings) const;

  // The limits of a job that has the machine to itself, before any GPU has been asked.
  Footprint limits_for(const Settings& settings) const;
  Plan plan(Planner& planner, const Settings& settings, Footprint room);
  // Beside other jobs it makes do with what they leave, or else waits until they leave more.
  std::pair<Machine::Share, Plan> await_room(Planner& planner, const Settings& settings);

  Ranks* ranks = nullptr;  // if this process is one of several
  // Is called before a job's first chance to start the GPU's driver.
  std::function<void(const Planner&)> before_gpu;

 private:
  std::optional<Place> required_place(const Planner& planner, const Settings& settings) const;
  Place faster_place(const Planner& planner, const Settings& settings) const;
  // With `auto`, a GPU that can't be used means the CPU, for the rest of the session.
  Place tried_place(const Plan& plan, const Settings& settings);
  Place decline_gpu(std::string_view reason);
  std::future<void> load_libraries(const Plan& plan) const;
  int64_t agreed(const Settings& settings, int64_t own) const;
  std::vector<int> gpus_for(const Settings& settings) const;
  int64_t usable_memory(const Plan& plan, const Settings& settings);
  Plan own_plan(Planner& planner, const Settings& settings, Footprint room);
  void agree_on_chunks(Plan& plan, const Settings& settings) const;

  Machine& machine_;
  std::atomic<bool> has_declined_gpu_ = false;
};

}  // namespace flowrun
