#pragma once

#include "runtime/engine/execution.hpp"
#include "runtime/engine/outcome.hpp"
#include "runtime/job/jobs.hpp"

namespace flowrun {

// Is asked once a job's files are known and before any is touched. It may also throw.
using IsWanted = std::function<bool(const LoweringState&)>;
// Several threads may call it at once. With an IsWanted, it leaves its folders for others to sync.
using RunJob = std::function<Outcome(const JobSpec&, const RunOptions&, const IsWanted&)>;

// Refuses runs that would write one file, or one that another reads. It opens no file.
void check_each(const Jobs& jobs, const Registry& registry);

// Runs the jobs of `each`, several at a time, but for those that an earlier run of this `identity`
// finished. Those that fail are listed in the error that it throws at the end.
Outcome run_each(const Jobs& jobs, const Registry& registry, const std::string& identity,
                 const RunOptions& options, const RunJob& run);

// The same for runs that all the ranks share, one after another.
Outcome run_each_on(Ranks& ranks, const Jobs& jobs, const RunOptions& options, const RunJob& run);

}  // namespace flowrun
