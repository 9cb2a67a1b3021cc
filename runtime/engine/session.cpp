#include "runtime/engine/session.hpp"

#include "runtime/base/arena.hpp"
#include "runtime/base/digest.hpp"
#include "runtime/cluster/ranks.hpp"
#include "runtime/device/out_of_memory.hpp"
#include "runtime/engine/trial.hpp"
#include "runtime/io/output_file.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/recording.hpp"
#include "runtime/plan/explain.hpp"
#include "runtime/plan/layout.hpp"
#include "runtime/plan/sweeps.hpp"

namespace flowrun {
namespace {

int threads_for(const Settings& settings) { return settings.threads.value_or(default_threads()); }

std::string devices_of(const Report& report) {
  std::set<std::string> names;
  for (const ShareReport& share : report.shares) names.insert(share.device);
  return names.empty() ? "cpu" : fmt::format("{}", fmt::join(names, ","));
}

// Opening one may wait for as long as a pipe's writer likes.
bool names_files(const Wiring& wiring) {
  return std::ranges::any_of(wiring.nodes, [](const WiredNode& node) {
    return std::ranges::any_of(node.op->keys, [&](const Key& key) {
      return (key.takes == Key::Takes::inputs || key.takes == Key::Takes::output) &&
             node.item->find(key.name) != nullptr;
    });
  });
}

bool writes_a_stream(const LoweringState& lowering) {
  return std::ranges::any_of(lowering.written_paths, [](const auto& written) {
    return written.first != "/dev/null" && is_stream(written.first);
  });
}

// One bad file doesn't stop a rank's other files, so it mustn't stop the other ranks either.
Outcome with_all_failures(Ranks& ranks, const std::function<Outcome()>& work) {
  Outcome outcome;
  std::string failure;
  bool only_bad_input = true;
  try {
    outcome = work();
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    failure = fmt::format("on rank {}, {}", ranks.rank(), error.what());
    only_bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
  }
  std::vector<std::string> failures = ranks.gather_bytes(failure);
  std::erase(failures, "");
  only_bad_input = ranks.least(only_bad_input ? 1 : 0) == 1;
  if (failures.empty() || !ranks.is_first()) return outcome;
  failure = fmt::format("{}", fmt::join(failures, "\n"));
  only_bad_input ? throw InputError{failure} : throw Error{failure};
}

bool has_effects(const Plan& plan, const LoweringState& lowering) {
  return !lowering.live_paths.empty() || writes_a_stream(lowering) || !is_pure(plan.graph);
}

// A live output replaces a file long before it is whole.
void refuse_to_replace_live(const LoweringState& lowering) {
  for (const auto& [path, at] : lowering.live_paths) {
    if (std::filesystem::exists(path))
      throw JobError{
          at, fmt::format("'{}' exists; a live output replaces it only with --restart", path)};
  }
}

// They are hidden, and may be huge. Only the message changes, so the error keeps its type.
void name_kept_files(const Journal& journal, std::runtime_error& error) {
  const std::vector<std::string> kept = journal.kept_files();
  if (kept.empty()) return;
  error = std::runtime_error{fmt::format("{}; run the job again to resume it, or delete '{}'",
                                         error.what(), fmt::join(kept, "', '"))};
}

// What an early job takes from a pipe is kept for the jobs after it.
void replay_pipes(Graph& graph, const LoweringState& lowering, const std::string& scratch_folder) {
  for (Inflow& inflow : graph.inflows) {
    std::shared_ptr<Recording>& recording = (*lowering.recordings)[inflow.feed.get()];
    if (!recording && lowering.is_early) {
      recording = std::make_shared<Recording>(
          inflow.feed, StoreSpace{nullptr, scratch_folder}.open_scratch(), lowering.stopping);
    }
    if (recording) inflow.feed = recording->replay(!lowering.is_early);
  }
}

void run_kept(Machine& machine, KeptPlan& kept, const RunOptions& options, Report& report) {
  constexpr double kTinyWork = 64 * KiB;
  Journal none{{}, "", false};
  const auto work = [&] {
    execute(kept.plan, kept.settings,
            {machine,
             nullptr,
             scratch_folder(kept.settings, {}),
             none,
             {},
             false,
             false,
             &kept.kernels},
            options, report);
  };
  const auto is_tiny = [&graph = kept.plan.graph](const Segment& segment) {
    return static_cast<double>(segment.known_ticks(graph).value_or(kNoLimit)) *
               work_per_tick(graph, segment) <=
           kTinyWork;
  };
  if (std::ranges::all_of(kept.plan.segments, is_tiny)) return without_workers(work);
  work();
}

}  // namespace

// An op may have a node computed first, as a job of its own.
Planner Session::open(const JobSpec& job, Wiring wiring, const RunOptions& options) {
  struct Found {
    bool is_needed = false;
    std::optional<CapsTooSmall> refusal;
  };
  if (options.only_if_small && names_files(wiring)) throw NotSmall{};
  LoweringState lowering{[cancel = options.cancel] { return cancel != nullptr && *cancel; }};
  lowering.lower_bound = lower_bound;
  const auto early = std::make_shared<Found>();
  lowering.compute_early =
      [this, &job, early, refuses = options.only_if_small,
       stop = RunOptions{.cancel = options.cancel, .give_up = options.give_up}](
          const Node& asking, const std::string& node, const EarlyResult::Prepare& prepare) {
        if (refuses) throw NotSmall{};
        early->is_needed = true;
        const Wiring whole = wire(job, registry_);
        return compute_early(job, {whole, asking.position, node, prepare}, asking.lowering, stop,
                             early->refusal);
      };
  Planner planner = [&] {
    try {
      return Planner{job, std::move(wiring), threads_for(job.settings),
                     placement.limits_for(job.settings), std::move(lowering)};
    } catch (const JobError&) {
      // A later node may be refusing only the stand-in for a result.
      if (const std::optional<CapsTooSmall>& refusal = early->refusal) throw CapsTooSmall{*refusal};
      throw;
    }
  }();
  planner.early_refusal = early->refusal;
  planner.depends_on_data = early->is_needed;
  if (options.only_if_small && !planner.is_small()) throw NotSmall{};
  return planner;
}

// A refusal must advise caps for the rest of the job too, which depends on this result. So a small
// job is run whatever the caps, and a large one that they refuse gets a stand-in for its result.
EarlyResult Session::compute_early(const JobSpec& job, const EarlyJob& early, LoweringState so_far,
                                   const RunOptions& options,
                                   std::optional<CapsTooSmall>& refusal) {
  constexpr int64_t kLeastCap = MiB;
  JobSpec whole = job;
  whole.settings.trial = false;  // even a trial needs its result
  for (auto* cap : {&whole.settings.device_memory, &whole.settings.host_memory}) {
    if (*cap) *cap = std::max(**cap, kLeastCap);
  }
  log_at(LogLevel::debug, "early: the plan depends on a result, so a job of its own computes that");
  so_far.is_early = true;
  Planner planner{whole, early.wiring(), threads_for(job.settings),
                  placement.limits_for(whole.settings), std::move(so_far)};
  planner.early_refusal = refusal;
  planner.depends_on_data = true;
  Journal none{{}, "", false};
  try {
    carry_out(planner, whole.settings, none, options);
  } catch (const CapsTooSmall& own) {
    if (!early.stand_in()) throw;
    refusal = own;
    return *early.stand_in();
  }
  log_at(LogLevel::debug, "early: that job has ended");
  return early.result();
}

void Session::check_files(const JobSource& source, const LoweringState& lowering) const {
  if (lowering.written_paths.empty() && other_outputs.empty()) return;
  LoweringState files{{}, {}, lowering.read_paths, lowering.written_paths};
  files.read_paths.emplace_back(source.name, FileVersion{});
  for (const std::string& path : other_outputs)
    files.written_paths.emplace_back(OutputFile{path}.target(), Location{path});
  check_paths(files);
}

Plan Session::plan(const JobSource& source, bool trial, const RunOptions& options) {
  const LogScope scope{&log};
  Jobs jobs{source};
  jobs.change_settings([=](Settings& settings) { settings.trial = trial; });
  if (jobs.has_each()) check_each(jobs, registry_);
  Planner planner = open(jobs.front(), wire(jobs.front(), registry_), options);
  check_files(source, planner.lowering());
  Plan plan = placement.plan(planner, jobs.front().settings, machine_.caps());
  explain(plan);
  return plan;
}

// Processes that start together on one GPU all see the same memory free.
Outcome Session::carry_out(Planner& planner, const Settings& settings, Journal& journal,
                           const RunOptions& options) {
  constexpr int kMostPlans = 20;
  for (int plans = 1;; ++plans) {
    try {
      return plan_and_execute(planner, settings, journal, options);
    } catch (const GpuMemoryTaken&) {
      if (settings.device_memory || settings.ranks > 1 || plans == kMostPlans) throw;
    }
    log_at(LogLevel::debug, "device: planning again, since others have taken the GPU's memory");
    machine_.free_idle_memory();
    std::this_thread::sleep_for(std::chrono::milliseconds{20} * plans);
  }
}

Outcome Session::plan_and_execute(Planner& planner, const Settings& settings, Journal& journal,
                                  const RunOptions& options) {
  auto [share, plan] = placement.await_room(planner, settings);
  explain(plan);
  Outcome outcome{.has_effects = has_effects(plan, planner.lowering())};
  if (keep && planner.is_small()) {
    auto kept = std::make_unique<KeptPlan>("", nullptr, LoweringState{}, settings, std::move(plan));
    run_kept(machine_, *kept, options, outcome.report);
    kept->lowering.by_node = std::move(planner.lowering().by_node);
    if (kept->rewind()) keep(std::move(kept));
    return outcome;
  }
  const Resources resources{machine_,
                            settings.ranks > 1 ? placement.ranks : nullptr,
                            scratch_folder(settings, planner.lowering()),
                            journal,
                            planner.lowering().read_paths,
                            !planner.lowering().live_paths.empty(),
                            planner.lowering().is_early};
  replay_pipes(plan.graph, planner.lowering(), resources.scratch_folder);
  if (settings.trial) stand_in_for_outputs(plan.graph, resources.scratch_folder);
  execute(plan, settings, resources, options, outcome.report);
  return outcome;
}

Outcome Session::sweep_and_carry_out(const JobSpec& job, Planner& planner, Journal& journal,
                                     const RunOptions& options) {
  Outcome total;
  for (const auto& [key, kept] : planner.lowering().by_node) {
    const auto* sweeps = std::any_cast<Sweeps>(&kept);
    for (int k = 0; sweeps != nullptr && !options.trial && k < sweeps->current; ++k) {
      LoweringState lowering = planner.lowering();
      lowering.by_node[key] = Sweeps{sweeps->count, k};
      lowering.is_early = true;
      Planner own{job, leading_to(key.first, wire(job, registry_).nodes), threads_for(job.settings),
                  placement.limits_for(job.settings), std::move(lowering)};
      Journal none{{}, "", false};
      add(total, carry_out(own, job.settings, none, options), false);
    }
  }
  Outcome last = carry_out(planner, job.settings, journal, options);
  add(last, total, false);
  return last;
}

Outcome Session::run_one(const JobSource& source, const JobSpec& job, const RunOptions& options,
                         const IsWanted& is_wanted) {
  Planner planner = open(job, wire(job, registry_), options);
  check_files(source, planner.lowering());
  if (is_wanted && !is_wanted(planner.lowering())) return {};
  if (!options.restart && !options.trial) refuse_to_replace_live(planner.lowering());
  if (options.trial || planner.lowering().written_paths.empty()) {
    Journal none{{}, "", false};
    return sweep_and_carry_out(job, planner, none, options);
  }

  const bool is_repeatable = options.resumes && !planner.reads_a_pipe();
  Ranks* ranks = job.settings.ranks > 1 ? placement.ranks : nullptr;
  const LoweringState no_files;
  Journal journal{ranks == nullptr || ranks->is_first() ? planner.lowering() : no_files,
                  source.identity(), options.restart || !is_repeatable};
  if (is_wanted) journal.leave_folders_unsynced();
  const auto as_on_first = [&](auto own) { return ranks != nullptr ? ranks->gather(own)[0] : own; };
  if (as_on_first(journal.job_is_done() ? 1 : 0) == 1)
    return {.report = {.device = {}, .resumed = true}};
  planner.saved_grains = as_on_first(journal.saved_grains());
  RunOptions own = options;
  if (options.give_up) {
    own.give_up = [&](Cancelled error) {
      if (journal.kept_files().empty()) journal.clear();
      name_kept_files(journal, error);
      options.give_up(error);
    };
  }
  try {
    return sweep_and_carry_out(job, planner, journal, own);
  } catch (const InputChanged&) {
    journal.clear();  // no run could resume it
    throw;
  } catch (std::runtime_error& error) {
    name_kept_files(journal, error);
    throw;
  } catch (const std::exception& other) {
    if (journal.kept_files().empty()) throw;
    Error error{other.what()};
    name_kept_files(journal, error);
    throw Error{error};
  }
}

// With many files each rank takes whole ones, and with few they share each in turn.
Outcome Session::run_on_ranks(Jobs& jobs, const JobSource& source, const RunOptions& options,
                              const RunJob& run) {
  constexpr size_t kFilesPerRank = 4;
  Ranks& ranks = *placement.ranks;
  std::string identity = source.identity();
  for (size_t k = 0; k < jobs.size() && jobs.has_each(); ++k) identity += jobs.match(k);
  const std::vector<std::string> identities = ranks.gather_bytes(digest(identity));
  if (std::ranges::count(identities, identities[0]) < ranks.size()) {
    throw InputError{
        "the ranks were given different jobs, params or files; if each process has a job of its "
        "own, set FLOWRUN_MPI=off"};
  }
  jobs.change_settings([this](Settings& settings) { placement.share_host(settings); });
  if (jobs.has_each()) check_each(jobs, registry_);
  if (jobs.size() >= kFilesPerRank * ranks.size() && !prints_or_pipes(jobs.front())) {
    jobs.keep_every(ranks.rank(), ranks.size());
    return with_all_failures(
        ranks, [&] { return run_each(jobs, registry_, source.identity(), options, run); });
  }
  jobs.change_settings([&ranks](Settings& settings) { settings.ranks = ranks.size(); });
  return jobs.has_each() ? run_each_on(ranks, jobs, options, run) : run(jobs.front(), options, {});
}

// Whether its runs write to one stream, and so must keep their order.
bool Session::prints_or_pipes(const JobSpec& job) {
  try {
    return writes_a_stream(open(job, wire(job, registry_), {}).lowering());
  } catch (const InputError&) {
    return false;  // its own run will report that
  }
}

std::optional<Report> Session::run_again(KeptPlan& again, const RunOptions& options) {
  const double begin = now();
  const LogScope scope{&log};
  const std::optional<Machine::Share> share = machine_.try_reserve(again.plan.sizing.peak);
  if (!share) return std::nullopt;
  log_at(LogLevel::debug, "cache: found the plan, since this job ran on such arrays before");
  Report report;
  try {
    in_arena(again.settings.threads, [&] { run_kept(machine_, again, options, report); });
  } catch (const GpuMemoryTaken&) {
    return std::nullopt;
  }
  again.rewind();
  report.device = devices_of(report);
  report.seconds = now() - begin;
  return report;
}

Report Session::run(const JobSource& source, Jobs jobs, const RunOptions& options) {
  const double begin = now();
  const RunJob run = [&](const JobSpec& job, const RunOptions& own, const IsWanted& is_wanted) {
    Outcome outcome;
    in_arena(job.settings.threads, [&] {
      const LogScope scope{&log};
      outcome = run_one(source, job, own, is_wanted);
    });
    return outcome;
  };
  jobs.change_settings([&](Settings& settings) {
    settings.trial = options.trial;
    settings.record_bytes = options.record_bytes;
    // One file mustn't end the others' runs, nor mapped pages dwarf a small cap.
    settings.may_map = options.may_map && !jobs.has_each() && placement.ranks == nullptr &&
                       settings.io == IoMode::automatic &&
                       settings.host_memory.value_or(GiB) >= GiB;
  });
  const std::shared_ptr<void> recycling = jobs.size() > 1 ? machine_.recycle_memory() : nullptr;
  Report report;
  if (placement.ranks != nullptr) {
    report = of_all_ranks(*placement.ranks, run_on_ranks(jobs, source, options, run).report);
  } else if (!jobs.has_each() || options.trial) {
    report = run(jobs.front(), options, {}).report;
  } else {
    report = run_each(jobs, registry_, source.identity(), options, run).report;
  }
  report.device = devices_of(report);
  report.seconds = now() - begin;
  return report;
}

}  // namespace flowrun
