#pragma once

#include "runtime/engine/execution.hpp"

namespace flowrun {

// Takes jobs from their text to their end. It keeps the GPUs that it opens, so later jobs start
// warm.
class Session {
 public:
  Session(const Registry& registry, const Platform& platform)
      : registry_{registry}, platform_{platform} {}

  Report run(const JobSource& source, const Oversight& oversight);

  // The plan that `run` would follow; with `each`, that of the first match.
  Plan plan(const JobSource& source);

  // Files that the caller will write itself. They may be none of the job's inputs or outputs.
  std::vector<std::string> other_outputs;

 private:
  Plan make_plan(Planner& planner, const Settings& settings);
  void check_together(std::span<const Job> jobs) const;
  Accelerator& open_gpu(int ordinal);

  const Registry& registry_;
  const Platform& platform_;
  std::map<int, std::unique_ptr<Accelerator>> gpus_;
};

}  // namespace flowrun
