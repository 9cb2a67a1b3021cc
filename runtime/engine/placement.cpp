#include "runtime/engine/placement.hpp"

#include "runtime/base/arena.hpp"
#include "runtime/base/digest.hpp"
#include "runtime/base/log.hpp"
#include "runtime/cluster/ranks.hpp"
#include "runtime/plan/layout.hpp"
#include "runtime/plan/resumption.hpp"

namespace flowrun {
namespace {

// A disk would otherwise stand idle while the driver starts.
void read_ahead(const Plan& plan) {
  for (const Instance& instance : plan.segments[0].instances) {
    const std::shared_ptr<Source>& source = plan.graph.values[instance.value].source;
    if (source && source->is_slow() && instance.margin.begin <= 0)
      source->read_ahead((plan.limits.host - plan.sizing.peak.host) / 2);
  }
}

Place chosen(Place place, std::string_view reason) {
  log_at(LogLevel::debug, "device: {}, {}", place == Place::cuda ? "cuda" : "cpu", reason);
  return place;
}

}  // namespace

void Placement::share_host(Settings& settings) const {
  const Ranks::Neighbours& near = ranks->neighbours();
  settings.several_hosts = near.several_hosts;
  if (!settings.threads) settings.threads = std::max(1, default_threads() / near.on_same_cores);
  if (!settings.host_memory) settings.host_memory = settings.host_cap() / near.count;
}

Footprint Placement::limits_for(const Settings& settings) const {
  const Footprint caps = machine_.caps();
  return {std::min(caps.device, settings.device_memory.value_or(kNoLimit)),
          std::min(caps.host, settings.host_cap())};
}

int64_t Placement::agreed(const Settings& settings, int64_t own) const {
  return settings.ranks > 1 ? ranks->least(own) : own;
}

// The GPUs of a host are dealt among the ranks that see them.
std::vector<int> Placement::gpus_for(const Settings& settings) const {
  if (!settings.gpus.empty()) return settings.gpus;
  const Ranks::Neighbours near = ranks != nullptr ? ranks->neighbours() : Ranks::Neighbours{};
  const int count = std::max(1, machine_.gpu_count());
  std::vector<int> gpus{near.rank_on_gpus % count};
  for (int gpu = near.rank_on_gpus + near.on_same_gpus; settings.all_gpus && gpu < count;
       gpu += near.on_same_gpus)
    gpus.push_back(gpu);
  return gpus;
}

// While the GPUs start.
std::future<void> Placement::load_libraries(const Plan& plan) const {
  return std::async(machine_.has_open_gpu() ? std::launch::deferred : std::launch::async, [&plan] {
    for (const Value& value : plan.graph.values) {
      if (value.step && value.place == Place::cuda) value.step->preload();
    }
  });
}

Place Placement::decline_gpu(std::string_view reason) {
  if (!has_declined_gpu_.exchange(true))
    log_at(LogLevel::warn, "running on the CPU, since the GPU can't be used: {}", reason);
  return Place::cpu;
}

Place Placement::tried_place(const Plan& plan, const Settings& settings) {
  try {
    std::future<void> libraries = load_libraries(plan);
    machine_.try_out(gpus_for(settings)[0]);
    libraries.get();
    return Place::cuda;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    return decline_gpu(error.what());
  }
}

// The GPUs start side by side.
int64_t Placement::usable_memory(const Plan& plan, const Settings& settings) {
  const std::future<void> libraries = load_libraries(plan);
  const std::vector<int> gpus = gpus_for(settings);
  std::vector<std::future<int64_t>> answers;
  for (const int gpu : std::set(gpus.begin(), gpus.end())) {
    answers.push_back(std::async(answers.empty() ? std::launch::deferred : std::launch::async,
                                 [this, gpu] { return machine_.gpu(gpu).recently_free_memory(); }));
  }
  int64_t free = kNoLimit;
  for (std::future<int64_t>& answer : answers) free = std::min(free, answer.get());
  libraries.wait();  // what failed there fails again, with its message, when the kernel is made
  const Ranks::Neighbours near = ranks != nullptr ? ranks->neighbours() : Ranks::Neighbours{};
  if (machine_.platform().is_integrated(gpus[0])) {
    const int64_t host = std::min(plan.limits.host, available_host_memory()) * near.count;
    free = std::clamp<int64_t>(available_host_memory() - host, 0, free);
  }
  free -= free / 10;
  const auto takes_unknown_room = [](const Value& value) {
    return value.brings_framework() && value.step->user.reserve == 0;
  };
  if (!settings.device_memory && std::ranges::any_of(plan.graph.values, takes_unknown_room))
    free /= 4;
  if (ranks == nullptr || settings.device_memory) return free;
  return free / ceil_div(near.on_same_gpus, settings.gpus.empty() ? machine_.gpu_count() : 1);
}

std::optional<Place> Placement::required_place(const Planner& planner,
                                               const Settings& settings) const {
  if (settings.place) return chosen(*settings.place, "as `device` asks");
  if (planner.needs_cuda()) return chosen(Place::cuda, "since a node has no form for the CPU");
  if (planner.brings_framework() && machine_.gpu_count() > 0)
    return chosen(Place::cuda, "since a node's function is for a GPU");
  if (settings.decode == Decode::device && machine_.gpu_count() > 0)
    return chosen(Place::cuda, "as `decode` asks");
  return std::nullopt;
}

// Each question to the machine costs more than the one before, and is put only if it could matter.
Place Placement::faster_place(const Planner& planner, const Settings& settings) const {
  if (has_declined_gpu_) return chosen(Place::cpu, "since the GPU can't be used");
  Estimate times = planner.work().estimate(kSpeeds, true);
  const auto gpu_wins = [&] { return times.cuda_seconds < times.cpu_seconds; };
  const bool is_open = machine_.has_open_gpu() || (gpu_wins() && machine_.platform().is_started(0));
  times = planner.work().estimate(kSpeeds, is_open);
  const bool is_absent = gpu_wins() && machine_.gpu_count() == 0;
  if (gpu_wins() && !is_absent) {
    if (const std::optional<GpuPeaks> peaks = machine_.platform().peaks(gpus_for(settings)[0]))
      times = planner.work().estimate(kSpeeds.scaled_to(*peaks), is_open);
  }
  const Place place = gpu_wins() && !is_absent ? Place::cuda : Place::cpu;
  if (!is_logged(LogLevel::debug)) return place;
  return chosen(
      place, fmt::format("since {}it should take {:.2g} s on the CPU, and {:.2g} s on {}{}",
                         planner.reads_a_pipe() ? "if its stream is long, " : "", times.cpu_seconds,
                         times.cuda_seconds,
                         is_open ? "the GPU that is open" : "any GPU that had to start",
                         is_absent ? ", but there is none" : ""));
}

Plan Placement::own_plan(Planner& planner, const Settings& settings, Footprint room) {
  if (before_gpu) before_gpu(planner);
  const auto agree_on = [&](Place own) {
    return agreed(settings, own == Place::cuda ? 1 : 0) == 1 ? Place::cuda : Place::cpu;
  };
  const std::optional<Place> required = required_place(planner, settings);
  Place place = agree_on(required ? *required : faster_place(planner, settings));
  Footprint limits{agreed(settings, std::min(room.device, planner.likely_limits().device)),
                   agreed(settings, std::min(room.host, planner.likely_limits().host))};
  // Which GPU it is can wait, since asking starts the driver.
  const bool is_one_gpu = settings.gpus.empty() && !settings.all_gpus;
  Plan plan = planner.plan(place, limits, is_one_gpu ? std::vector{0} : gpus_for(settings));
  if (plan.uses(Place::cuda) && settings.io != IoMode::direct) read_ahead(plan);
  if (place == Place::cuda) {
    place = agree_on(required ? place : tried_place(plan, settings));
    if (place == Place::cpu) plan = planner.plan(place, limits, plan.gpus);
  }
  const bool reserves = plan.sizing.peak.device > 0 && machine_.gpu_count() > 0;
  const bool uses_gpu = plan.uses(Place::cuda) || settings.place == Place::cuda || reserves;

  const int64_t usable = agreed(settings, uses_gpu ? usable_memory(plan, settings) : kNoLimit);
  if (uses_gpu) plan.gpus = gpus_for(settings);
  limits.device = std::min(limits.device, usable);
  const bool fits = agreed(settings, plan.sizing.peak.device <= limits.device ? 1 : 0) == 1;
  if (fits) return plan;
  try {
    return planner.plan(place, limits, plan.gpus);
  } catch (const CapsTooSmall& refusal) {
    if (refusal.advised.device <= usable) throw;
    const std::string shortage =
        fmt::format("one chunk of this job needs {} on the GPU, which has {} to spare",
                    size_text(refusal.advised.device), size_text(usable));
    if (required || place == Place::cpu)
      throw InputError{shortage + "; free some, or set device to cpu"};
    return planner.plan(decline_gpu(shortage), limits, plan.gpus);
  }
}

// Chunks also follow from what each host has in its page cache, so all take the smallest.
void Placement::agree_on_chunks(Plan& plan, const Settings& settings) const {
  const std::vector<std::string> structures = ranks->gather_bytes(
      digest(fmt::format("{} {} {} {}", structure_of(plan), plan.gpus.size(), settings.cpu_helps,
                         grain_for(Place::cpu, settings, plan.limits).preferred)));
  if (std::ranges::count(structures, structures[0]) < ranks->size()) {
    throw InputError{
        "the ranks came to different plans; check that they read the same files and have the same "
        "devices, and on unlike hosts set chunk and threads"};
  }
  std::vector<int64_t> own;
  for (const Segment& segment : plan.segments) own.push_back(segment.ticks);
  for (const std::vector<int64_t>& ticks : ranks->gather(own)) {
    for (size_t k = 0; k < ticks.size(); ++k) {
      if (ticks[k] < plan.segments[k].ticks)
        lay_out(plan.graph, plan.segments[k], ticks[k], settings.transfer);
    }
  }
}

Plan Placement::plan(Planner& planner, const Settings& settings, Footprint room) {
  Plan plan = own_plan(planner, settings, room);
  if (settings.ranks > 1) agree_on_chunks(plan, settings);
  return plan;
}

std::pair<Machine::Share, Plan> Placement::await_room(Planner& planner, const Settings& settings) {
  Plan fitted = plan(planner, settings, machine_.caps());
  for (Footprint tried = machine_.caps();;) {
    if (std::optional<Machine::Share> share = machine_.try_reserve(fitted.sizing.peak))
      return {*std::move(share), std::move(fitted)};
    if (planner.lowering().stopping()) throw Cancelled{};
    const Footprint room = machine_.room();
    try {
      if (std::exchange(tried, room) != room) fitted = plan(planner, settings, room);
    } catch (const InputError&) {
      continue;  // not even one chunk fits yet
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

}  // namespace flowrun
