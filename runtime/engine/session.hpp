#pragma once

#include "runtime/engine/each.hpp"
#include "runtime/engine/placement.hpp"
#include "runtime/plan/early.hpp"

namespace flowrun {

// Takes jobs from their text to their end. Sessions on several threads may share a machine.
class Session {
 public:
  Session(const Registry& registry, Machine& machine)
      : placement{machine}, registry_{registry}, machine_{machine} {}

  Report run(const JobSource& source, const Oversight& oversight) {
    return run(source, Jobs{source}, oversight);
  }
  Report run(const JobSource& source, Jobs jobs, const Oversight& oversight);

  // The plan that `run` would follow; with `each`, that of the first match.
  Plan plan(const JobSource& source, bool trial = false);

  // Files that the caller will write itself. They may be none of the job's inputs or outputs.
  std::vector<std::string> other_outputs;
  Placement placement;

 private:
  Outcome run_on_ranks(Jobs& jobs, const JobSource& source, Oversight oversight, const RunJob& run);
  bool prints_or_pipes(const JobSpec& job);
  Planner open(const JobSpec& job, const Wiring& wiring, const Oversight& oversight);
  EarlyResult compute_early(const JobSpec& job, const EarlyJob& early, Opened so_far,
                            const Oversight& oversight, std::optional<CapsTooSmall>& refusal);
  void check_files(const JobSource& source, const Opened& opened) const;
  Outcome carry_out(Planner& planner, const Settings& settings, Journal& journal,
                    const Oversight& oversight);
  Outcome plan_and_execute(Planner& planner, const Settings& settings, Journal& journal,
                           const Oversight& oversight);
  Outcome run_one(const JobSource& source, const JobSpec& job, const Oversight& oversight,
                  const IsWanted& is_wanted);

  const Registry& registry_;
  Machine& machine_;
};

}  // namespace flowrun
