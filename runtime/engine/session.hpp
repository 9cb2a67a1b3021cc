#pragma once

#include "runtime/base/log.hpp"
#include "runtime/engine/each.hpp"
#include "runtime/engine/placement.hpp"
#include "runtime/plan/early.hpp"

namespace flowrun {

// Takes jobs from their text to their end. A command or a call of Engine::run makes one, on its own
// thread. Sessions on several threads may share a machine.
class Session {
 public:
  Session(const Registry& registry, Machine& machine)
      : placement{machine}, registry_{registry}, machine_{machine} {}

  Report run(const JobSource& source, const RunOptions& options) {
    return run(source, Jobs{source}, options);
  }
  Report run(const JobSource& source, Jobs jobs, const RunOptions& options);

  // Gives nothing if the machine has no room for that plan now. Otherwise the plan can be kept
  // again.
  std::optional<Report> run_again(KeptPlan& again, const RunOptions& options);

  // The plan that `run` would follow; with `each`, that of the first match.
  Plan plan(const JobSource& source, bool trial = false, const RunOptions& options = {});

  // Files that the caller will write itself. They may be none of the job's inputs or outputs.
  std::vector<std::string> other_outputs;
  decltype(LoweringState::lower_bound) lower_bound;
  // If set, it is given the plan of a small job that has run, to keep.
  std::function<void(std::unique_ptr<KeptPlan>)> keep;
  Placement placement;
  Log log;  // gets the planner's decisions

 private:
  Outcome run_on_ranks(Jobs& jobs, const JobSource& source, const RunOptions& options,
                       const RunJob& run);
  bool prints_or_pipes(const JobSpec& job);
  Planner open(const JobSpec& job, Wiring wiring, const RunOptions& options);
  EarlyResult compute_early(const JobSpec& job, const EarlyJob& early, LoweringState so_far,
                            const RunOptions& options, std::optional<CapsTooSmall>& refusal);
  void check_files(const JobSource& source, const LoweringState& lowering) const;
  Outcome carry_out(Planner& planner, const Settings& settings, Journal& journal,
                    const RunOptions& options);
  Outcome sweep_and_carry_out(const JobSpec& job, Planner& planner, Journal& journal,
                              const RunOptions& options);
  Outcome plan_and_execute(Planner& planner, const Settings& settings, Journal& journal,
                           const RunOptions& options);
  Outcome run_one(const JobSource& source, const JobSpec& job, const RunOptions& options,
                  const IsWanted& is_wanted);

  const Registry& registry_;
  Machine& machine_;
};

}  // namespace flowrun
