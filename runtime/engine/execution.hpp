#pragma once

#include <atomic>
#include <flowrun/report.hpp>
#include <functional>

#include "runtime/engine/journal.hpp"
#include "runtime/engine/machine.hpp"
#include "runtime/engine/meters.hpp"
#include "runtime/plan/planner.hpp"

namespace flowrun {

struct NotSmall {};

// How a caller follows and stops a run.
struct RunOptions {
  const std::atomic<bool>* cancel = nullptr;
  std::function<void(const Progress&)> progress{};  // called from another thread
  Trace* trace = nullptr;
  // Only a job that is all in files can tell whether it has changed since its checkpoint.
  bool resumes = false;
  bool restart = false;             // whatever checkpoint there is
  bool trial = false;               // it is only timed, and its outputs are left alone
  int64_t record_bytes = kNoLimit;  // as in Settings
  bool may_map = false;             // likewise
  bool only_if_small = false;       // or else it throws NotSmall, having touched nothing
  // May end the process with this error. It is called, on another thread, if a cancelled run is
  // held up by a call that can't be cut short, such as a library's, and has nothing left to put in
  // order.
  std::function<void(Cancelled)> give_up{};
};

struct Resources {
  Machine& machine;
  Ranks* ranks;  // if the run is split across them
  std::string scratch_folder;
  Journal& journal;
  std::span<const InputFile> inputs;
  bool is_live = false;             // an output keeps what it has when the job is cancelled
  bool is_early = false;            // its result goes into the plan of another job, on every rank
  Kernels* kept_kernels = nullptr;  // if the plan is to be kept
};

// Whether none of its steps has effects or keeps state.
bool is_pure(const Graph& graph);

// Runs a plan in the current TBB arena, commits its outputs, and adds what it did to `report`. It
// throws GpuMemoryTaken only if the job can simply be run again.
void execute(const Plan& plan, const Settings& settings, const Resources& resources,
             const RunOptions& options, Report& report);

}  // namespace flowrun
