#include "runtime/plan/planner.hpp"

namespace flowrun {
namespace {

bool fits(const Plan& plan) {
  return plan.sizing.peak.device <= plan.limits.device && plan.sizing.peak.host <= plan.limits.host;
}

}  // namespace

Planner::Planner(const JobSpec& job, Wiring wiring, int threads, Opened opened)
    : job_{job}, wiring_{std::move(wiring)}, threads_{threads}, opened_{std::move(opened)} {
  const Grain grain = grain_for(Place::cpu, {}, {kNoLimit, kNoLimit});
  const Graph graph =
      lower(job, wiring_, {job.settings.place.value_or(Place::cpu), grain, grain}, opened_);
  needs_cuda_ = graph.needs_cuda;
  overlaps_kernels_ = std::ranges::any_of(
      graph.values, [](const Value& value) { return value.step && value.step->alone > 0; });
  reads_a_pipe_ = !graph.inflows.empty();
  estimate_ =
      estimate(graph, cut_into_segments(graph, grain.preferred), threads, job.settings.ranks);
}

Plan Planner::attempt(Place place, Footprint limits, const std::vector<int>& gpus,
                      int64_t grain_divisor) {
  const Team team = team_of(threads_, gpus);
  const Footprint each{limits.device / team.on_one_card, limits.host / team.devices(job_.settings)};
  const auto grain = [&](Place of) {
    const Grain whole = grain_for(of, job_.settings, each);
    return Grain{ceil_div(whole.preferred, grain_divisor),
                 ceil_div(std::min(whole.most, kMaxElements), grain_divisor),
                 {each.device / grain_divisor, each.host / grain_divisor},
                 job_.settings.ranks * (of == Place::cuda ? std::max(1, team.gpus) : 1),
                 job_.settings.several_hosts};
  };
  Plan plan{lower(job_, wiring_, {place, grain(Place::cpu), grain(Place::cuda)}, opened_),
            {},
            {},
            limits,
            gpus};
  plan.segments = cut_into_segments(plan.graph, grain(place).preferred / 8);
  spread_over(team, job_.settings, plan.graph, plan.segments);
  plan.sizing = size_segments(plan.graph, plan.segments, job_.settings, team, limits);
  plan.spilling =
      plan_spills(plan.graph, plan.segments, limits.host - plan.sizing.peak.host, job_.settings.io);
  if (plan.spilling.scratch > 0)
    plan.sizing = size_segments(plan.graph, plan.segments, job_.settings, team, limits);
  return plan;
}

Plan Planner::plan(Place place, Footprint limits, const std::vector<int>& gpus) {
  for (const int64_t divisor : {int64_t{1}, int64_t{16}, kMaxElements}) {
    Plan plan = attempt(place, limits, gpus, divisor);
    if (fits(plan)) return plan;
  }

  // The limits shape the plan, so raise them until a plan fits.
  Footprint enough = limits;
  for (Plan smallest = attempt(place, enough, gpus, kMaxElements); !fits(smallest);
       smallest = attempt(place, enough, gpus, kMaxElements)) {
    const auto raised = [](int64_t limit, int64_t peak) {
      return peak > limit ? parse_size(size_setting_text(peak)) : limit;
    };
    enough = {raised(enough.device, smallest.sizing.peak.device),
              raised(enough.host, smallest.sizing.peak.host)};
  }
  std::vector<std::string> problems;
  for (const auto& [key, memory] :
       {std::pair{"device_memory", &Footprint::device}, {"host_memory", &Footprint::host}}) {
    if (enough.*memory == limits.*memory) continue;
    problems.push_back(fmt::format("one chunk of this job doesn't fit in {}; set {} to at least {}",
                                   size_text(limits.*memory), key,
                                   size_setting_text(enough.*memory)));
  }
  throw InputError{fmt::format("{}", fmt::join(problems, "; and "))};
}

}  // namespace flowrun
