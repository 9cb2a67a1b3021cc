#include <tbb/task_arena.h>

#include "apps/lib/job_state.hpp"
#include "apps/lib/registry.hpp"
#include "runtime/engine/session.hpp"

namespace flowrun {
namespace {

// A node that is bound to memory needs no `path`.
const Registry& bindable_ops() {
  static const Registry kOps = [] {
    Registry ops = builtin_ops();
    for (const char* name : {"read", "write"}) {
      OpSpec& op = *std::ranges::find(ops, name, &OpSpec::name);
      std::ranges::find(op.keys, "path", &Key::name)->required = false;
    }
    return ops;
  }();
  return kOps;
}

Log log_of(const JobState& job, const EngineOptions& options) {
  if (job.log) return *job.log;
  if (!options.log) return {};
  return {LogLevel::info, [&options](LogLevel, const std::string& text) { options.log(text); }};
}

// One call of an Engine, on its caller's thread.
class Call {
 public:
  Call(JobState& job, Machine& machine, const EngineOptions& options)
      : job_{job},
        machine_{machine},
        all_ops_{job.own_ops.empty() ? Registry{} : with_ops(bindable_ops(), job.own_ops)},
        session_{all_ops_.empty() ? bindable_ops() : all_ops_, machine} {
    session_.log = log_of(job, options);
  }

  Plan plan() {
    bind(Jobs{job_.source});
    return session_.plan(job_.source, false, {&job_.cancelled});
  }

  std::optional<Report> run(bool only_if_small) {
    if (job_.busy.exchange(true))
      throw InputError{
          "the job is running already, or has inlets or outlets that an earlier run used up"};
    Report report;
    try {
      RunOptions options{
          .cancel = &job_.cancelled, .progress = job_.progress, .only_if_small = only_if_small};
      // The host may exit while its own op holds a cancelled run up, so the drafts go before that.
      if (!job_.own_ops.empty()) options.give_up = [](const Cancelled&) {};
      report = carry_out(options);
    } catch (const NotSmall&) {
      job_.busy = false;
      return std::nullopt;
    } catch (...) {
      machine_.expect_idleness();
      job_.end_channels(std::current_exception());
      throw;
    }
    machine_.expect_idleness();
    job_.end_channels(nullptr);
    if (session_.log.shows(LogLevel::info)) session_.log.write(LogLevel::info, report.summary());
    return report;
  }

 private:
  // A plan that is kept points into these, so they are a copy of the job's.
  std::shared_ptr<Bindings> bind(const Jobs& jobs) {
    job_.bindings.check(jobs);
    auto bound = std::make_shared<Bindings>(job_.bindings);
    session_.lower_bound = [this, bound](const Node& node) {
      return bound->lower(node, machine_.platform());
    };
    return bound;
  }

  // All that the job's plan depends on, or nothing if no plan of it can be kept.
  std::string key() const {
    const std::optional<std::string> arrays = job_.bindings.signature();
    if (!arrays || !job_.own_ops.empty()) return "";
    std::string key = job_.source.identity() + *arrays + job_.source.name;
    for (const auto& [name, value] : job_.source.settings)
      key.append(1, '\0').append(name).append(1, '\0').append(value);
    key.append(1, '\0').append(std::to_string(tbb::this_task_arena::max_concurrency()));
    key.append(machine_.has_open_gpu() ? "warm" : "cold");
    return key;
  }

  // Idle buffers would count against a job's own caps.
  void make_room(const Settings& settings) {
    if (settings.device_memory || settings.host_memory) machine_.free_idle_memory();
  }

  std::optional<Report> run_kept_plan(const std::string& key, const RunOptions& options) {
    std::unique_ptr<KeptPlan> kept = machine_.plans().take(key);
    if (!kept) return std::nullopt;
    auto& bound = *static_cast<Bindings*>(kept->endpoints.get());
    if (!bound.take_arrays_of(job_.bindings, machine_.platform())) return std::nullopt;
    make_room(kept->settings);
    std::optional<Report> report = session_.run_again(*kept, options);
    if (!report) return std::nullopt;
    bound.hand_results_to(job_.bindings);
    machine_.plans().keep(std::move(kept));
    return report;
  }

  Report carry_out(const RunOptions& options) {
    for (auto& output : job_.bindings.outputs) output.second.result.reset();
    std::string own_key = key();
    if (own_key.empty() && options.only_if_small) throw NotSmall{};
    if (std::optional<Report> report = run_kept_plan(own_key, options)) return *std::move(report);

    Jobs jobs{job_.source};
    const std::shared_ptr<Bindings> bound = bind(jobs);
    make_room(jobs.front().settings);
    std::unique_ptr<KeptPlan> kept;
    if (!own_key.empty() && !jobs.has_each())
      session_.keep = [&](std::unique_ptr<KeptPlan> plan) { kept = std::move(plan); };
    if (!session_.keep && options.only_if_small) throw NotSmall{};
    Report report = session_.run(job_.source, std::move(jobs), options);
    bound->hand_results_to(job_.bindings);
    if (!kept) return report;
    bound->note_places(machine_.platform(), kept->plan.uses(Place::cuda));
    kept->key = std::move(own_key);
    kept->endpoints = bound;
    machine_.plans().keep(std::move(kept));
    return report;
  }

  JobState& job_;
  Machine& machine_;
  Registry all_ops_;  // only if the job has ops of its own
  Session session_;
};

}  // namespace

Engine::Engine(EngineOptions options) : Engine{std::move(options), cuda_platform()} {}

Engine::Engine(EngineOptions options, const Platform& platform) : options_{std::move(options)} {
  const Footprint caps{options_.device_memory.value_or(kNoLimit),
                       options_.host_memory.value_or(kNoLimit)};
  if (caps.device < 0 || caps.host < 0) throw InputError{"a cap on memory can't be negative"};
  machine_ = std::make_shared<Machine>(platform, caps);
  // Idle buffers would count against a cap.
  if (!options_.device_memory && !options_.host_memory) machine_->always_recycle_memory();
}

Report Engine::run(Job& job) { return *Call{*job.state_, *machine_, options_}.run(false); }

std::optional<Report> Engine::run_if_small(Job& job) {
  return Call{*job.state_, *machine_, options_}.run(true);
}

JobPlan Engine::plan(Job& job) {
  for (const auto& [name, from] : job.state_->bindings.inputs) {
    if (!std::holds_alternative<std::shared_ptr<TypedFeed>>(from)) continue;
    throw InputError{fmt::format(
        "planning could use up the blocks for '{}'; to plan the job, bind an array like them",
        name)};
  }
  Call call{*job.state_, *machine_, options_};
  const Plan plan = call.plan();
  JobPlan told{{}, plan.passes(), plan.sizing.peak.device, plan.sizing.peak.host, describe(plan)};
  for (const NodeSummary& node : plan.graph.nodes) told.nodes.push_back(node.type);
  return told;
}

int64_t Engine::peak_device_bytes() const { return machine_->peak().device; }
int64_t Engine::peak_host_bytes() const { return machine_->peak().host; }

}  // namespace flowrun
