#include "runtime/engine/session.hpp"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <future>

#include "runtime/io/output_file.hpp"
#include "runtime/plan/early.hpp"

namespace flowrun {
namespace {

int threads_for(const Settings& settings) {
  return settings.threads.value_or(tbb::this_task_arena::max_concurrency());
}

// Without `threads`, the job shares the caller's arena.
void with_threads(const Settings& settings, const std::function<void()>& work) {
  if (!settings.threads) return work();
  std::optional<tbb::global_control> more_than_cores;
  if (*settings.threads > tbb::info::default_concurrency()) {
    more_than_cores.emplace(tbb::global_control::max_allowed_parallelism, *settings.threads);
  }
  tbb::task_arena{*settings.threads}.execute(work);
}

std::string scratch_folder(const Settings& settings, const Opened& opened) {
  if (!settings.scratch.empty()) return settings.scratch;
  for (const auto& written : opened.written_paths) {
    const std::filesystem::path path = written.first;
    std::error_code absent;
    if (path != "-" && !std::filesystem::is_other(path, absent)) return path.parent_path();
  }
  const char* temporary = std::getenv("TMPDIR");
  return temporary != nullptr ? temporary : "/tmp";
}

// The job's text and params. Flags are no part of it, since results don't depend on them.
std::string identity_of(const JobSource& source) {
  std::string text = source.text;
  const std::function<void(const Item&)> add = [&](const Item& item) {
    text += fmt::format("\n{} {} {}", item.items.size(), item.text.size(), item.text);
    std::ranges::for_each(item.items, add);
  };
  for (const auto& [name, value] : source.params) {
    text += "\n" + name;
    add(value);
  }
  return text;
}

void note_devices(const Plan& plan, const Settings& settings, std::set<std::string>& devices) {
  for (const Segment& segment : plan.segments) {
    const bool computes = std::ranges::any_of(segment.instances, [&](const Instance& i) {
      return plan.graph.values[i.value].step != nullptr;
    });
    if (computes)
      devices.insert(segment.place == Place::cpu ? "cpu" : fmt::format("cuda:{}", settings.gpu));
  }
}

bool has_effects(const Plan& plan, const Opened& opened) {
  const auto is_stream = [](const auto& written) {
    std::error_code absent;
    return written.first == "-" ||
           (written.first != "/dev/null" && std::filesystem::is_other(written.first, absent));
  };
  return !opened.live_paths.empty() || std::ranges::any_of(opened.written_paths, is_stream) ||
         std::ranges::any_of(plan.graph.values, [](const Value& value) {
           return value.step && (value.step->calls != Calls::pure || value.step->companion);
         });
}

// A live output replaces a file long before it is whole.
void refuse_to_replace_live(const Opened& opened) {
  for (const auto& [path, at] : opened.live_paths) {
    if (std::filesystem::exists(path))
      throw JobError{
          at, fmt::format("'{}' exists; a live output replaces it only with --restart", path)};
  }
}

}  // namespace

Plan Session::make_plan(Planner& planner, const Settings& settings, Footprint room) {
  const auto chosen = [&] {
    return planner.needs_cuda() || (planner.prefers_cuda() && machine_.has_gpu()) ? Place::cuda
                                                                                  : Place::cpu;
  };
  const Place place = settings.place ? *settings.place : chosen();
  const int64_t host = settings.host_memory ? *settings.host_memory : available_host_memory() / 2;
  Footprint limits{std::min(room.device, settings.device_memory.value_or(room.device)),
                   std::min(room.host, host)};
  Plan plan = planner.plan(place, limits);
  const bool reserves = plan.sizing.peak.device > 0 && machine_.has_gpu();
  if (!plan.uses(Place::cuda) && settings.place != Place::cuda && !reserves) return plan;

  const std::future<void> libraries = std::async(std::launch::async, [&] {
    for (const Value& value : plan.graph.values) {
      if (value.step && value.place == Place::cuda) value.step->preload();
    }
  });
  const int64_t free = machine_.gpu(settings.gpu).free_memory();
  libraries.wait();  // what failed there fails again, with its message, when the kernel is made
  limits.device = std::min(limits.device, free - free / 10);
  return plan.sizing.peak.device <= limits.device ? std::move(plan) : planner.plan(place, limits);
}

// Beside other jobs it makes do with what they leave, or else waits until they leave more.
std::pair<Machine::Share, Plan> Session::await_room(Planner& planner, const Settings& settings,
                                                    Footprint caps) {
  Plan plan = make_plan(planner, settings, caps);
  for (Footprint tried = machine_.caps();;) {
    if (std::optional<Machine::Share> share = machine_.try_reserve(plan.sizing.peak))
      return {*std::move(share), std::move(plan)};
    if (planner.opened().stopping()) throw Cancelled{};
    const Footprint room = machine_.room();
    try {
      if (std::exchange(tried, room) != room) plan = make_plan(planner, settings, room);
    } catch (const InputError&) {
      continue;  // not even one chunk fits yet
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

// An op may have a node computed first, as a job of its own.
Planner Session::open(const JobSpec& job, const Wiring& wiring, const Oversight& oversight) {
  Opened opened{[cancel = oversight.cancel] { return cancel != nullptr && *cancel; }};
  opened.compute_early = [this, &job, wiring = std::make_shared<Wiring>(wiring),
                          cancel = oversight.cancel](const Node& asking, const std::string& node,
                                                     const EarlyResult::Prepare& prepare) {
    const EarlyJob early{*wiring, node, prepare};
    Planner planner{job, early.wiring(), threads_for(job.settings), asking.opened};
    if (planner.reads_a_pipe()) {
      throw InputError{fmt::format(
          "'{}' is needed before the rest of the job, so it can't come from a pipe or a compressed "
          "file",
          node)};
    }
    Journal none{{}, "", false};
    carry_out(planner, job.settings, none, {cancel});
    return early.result();
  };
  return {job, wiring, threads_for(job.settings), std::move(opened)};
}

void Session::check_files(const JobSource& source, const Opened& opened) const {
  Opened files{{}, {}, opened.read_paths, opened.written_paths};
  files.read_paths.push_back(source.name);
  for (const std::string& path : other_outputs)
    files.written_paths.emplace_back(OutputFile{path}.target(), Location{path});
  check_paths(files);
}

Plan Session::plan(const JobSource& source) {
  const std::vector<JobSpec> jobs = load_jobs(source);
  if (!jobs[0].each_pattern.empty()) check_each(jobs, registry_);
  Planner planner = open(jobs[0], wire(jobs[0], registry_), {});
  check_files(source, planner.opened());
  return make_plan(planner, jobs[0].settings, machine_.caps());
}

Outcome Session::carry_out(Planner& planner, const Settings& settings, Journal& journal,
                           const Oversight& oversight) {
  // More memory than at the first attempt mustn't change the plan that its checkpoint is for.
  const auto [share, plan] =
      await_room(planner, settings, journal.pinned_limits().value_or(machine_.caps()));
  Outcome outcome{.has_effects = has_effects(plan, planner.opened())};
  note_devices(plan, settings, outcome.devices);
  const Resources resources{plan.uses(Place::cuda) ? &machine_.gpu(settings.gpu) : nullptr,
                            machine_.host_memory(), scratch_folder(settings, planner.opened()),
                            journal, !planner.opened().live_paths.empty()};
  execute(plan, settings, resources, oversight, outcome.report);
  return outcome;
}

Outcome Session::run_one(const JobSource& source, const JobSpec& job, const Oversight& oversight,
                         const IsWanted& is_wanted) {
  Planner planner = open(job, wire(job, registry_), oversight);
  check_files(source, planner.opened());
  if (is_wanted && !is_wanted(planner.opened())) return {};
  if (!oversight.restart) refuse_to_replace_live(planner.opened());

  const bool is_repeatable = oversight.resumes && !planner.reads_a_pipe();
  Journal journal{planner.opened(), identity_of(source), oversight.restart || !is_repeatable};
  if (journal.job_is_done()) return {.report = {.device = {}, .resumed = true}};
  return carry_out(planner, job.settings, journal, oversight);
}

Report Session::run(const JobSource& source, const Oversight& oversight) {
  const double begin = now();
  const std::vector<JobSpec> jobs = load_jobs(source);
  const RunJob run = [&](const JobSpec& job, const Oversight& own, const IsWanted& is_wanted) {
    Outcome outcome;
    with_threads(job.settings, [&] { outcome = run_one(source, job, own, is_wanted); });
    return outcome;
  };
  auto [report, devices, ignored] =
      jobs[0].each_pattern.empty() ? run(jobs[0], oversight, {})
                                   : run_each(jobs, registry_, identity_of(source), oversight, run);
  report.device = devices.empty() ? "cpu" : fmt::format("{}", fmt::join(devices, ","));
  report.seconds = now() - begin;
  return report;
}

}  // namespace flowrun
