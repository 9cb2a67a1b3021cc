#include "runtime/engine/session.hpp"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <future>

#include "runtime/io/output_file.hpp"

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

// All of the runs of `each` are checked before the first, since one's output may be another's
// input.
void Session::check_together(std::span<const JobSpec> jobs) const {
  Opened all{};
  for (const JobSpec& job : jobs) {
    const Planner planner{job, registry_, 1};
    std::ranges::copy(planner.opened().read_paths, std::back_inserter(all.read_paths));
    std::ranges::copy_if(planner.opened().written_paths, std::back_inserter(all.written_paths),
                         [](const auto& written) { return written.first != "-"; });
  }
  check_paths(all);
}

Plan Session::plan(const JobSource& source) {
  const std::vector<JobSpec> jobs = load_jobs(source);
  if (jobs.size() > 1) check_together(jobs);
  Planner planner{jobs[0], registry_, threads_for(jobs[0].settings)};
  return make_plan(planner, jobs[0].settings, machine_.caps());
}

void Session::run_one(const JobSource& source, const JobSpec& job, const Oversight& oversight,
                      Report& report, std::set<std::string>& devices) {
  Planner planner{job, registry_, threads_for(job.settings),
                  [&] { return oversight.cancel != nullptr && *oversight.cancel; }};
  Opened files{{}, {}, planner.opened().read_paths, planner.opened().written_paths};
  files.read_paths.push_back(source.name);
  for (const std::string& path : other_outputs)
    files.written_paths.emplace_back(OutputFile{path}.target(), Location{path});
  check_paths(files);

  const bool is_repeatable = oversight.resumes && !planner.reads_a_pipe();
  Journal journal{planner.opened(), identity_of(source), oversight.restart || !is_repeatable};
  report.resumed |= journal.job_is_done();
  if (journal.job_is_done()) return;
  // More memory than at the first attempt mustn't change the plan that its checkpoint is for.
  const auto [share, plan] =
      await_room(planner, job.settings, journal.pinned_limits().value_or(machine_.caps()));
  note_devices(plan, job.settings, devices);
  const Resources resources{plan.uses(Place::cuda) ? &machine_.gpu(job.settings.gpu) : nullptr,
                            machine_.host_memory(), scratch_folder(job.settings, planner.opened()),
                            journal};
  execute(plan, job.settings, resources, oversight, report);
}

Report Session::run(const JobSource& source, const Oversight& oversight) {
  const double begin = now();
  const std::vector<JobSpec> jobs = load_jobs(source);
  if (jobs.size() > 1) check_together(jobs);
  Report report;
  std::set<std::string> devices;
  for (const JobSpec& job : jobs)
    with_threads(job.settings, [&] { run_one(source, job, oversight, report, devices); });
  report.device = devices.empty() ? "cpu" : fmt::format("{}", fmt::join(devices, ","));
  report.seconds = now() - begin;
  return report;
}

}  // namespace flowrun
