#pragma once

#include <atomic>
#include <flowrun/report.hpp>
#include <functional>

#include "runtime/engine/journal.hpp"
#include "runtime/engine/machine.hpp"
#include "runtime/engine/meters.hpp"
#include "runtime/plan/planner.hpp"

namespace flowrun {

// How a caller follows and stops a run.
struct Oversight {
  const std::atomic<bool>* cancel = nullptr;
  std::function<void(const Progress&)> progress{};  // called from another thread
  Trace* trace = nullptr;
  // Only a job that is all in files can tell whether it has changed since its checkpoint.
  bool resumes = false;
  bool restart = false;             // whatever checkpoint there is
  bool trial = false;               // it is only timed, and its outputs are left alone
  int64_t record_bytes = kNoLimit;  // as in Settings
};

struct Resources {
  Machine& machine;
  Ranks* ranks;  // if the run is split across them
  std::string scratch_folder;
  Journal& journal;
  std::span<const InputFile> inputs;
  bool is_live = false;   // an output keeps what it has when the job is cancelled
  bool is_early = false;  // its result goes into the plan of another job, on every rank
};

// Runs a plan in the current TBB arena, commits its outputs, and adds what it did to `report`.
void execute(const Plan& plan, const Settings& settings, const Resources& resources,
             const Oversight& oversight, Report& report);

}  // namespace flowrun
