#include "runtime/plan/planner.hpp"

#include <cmath>

#include "runtime/plan/bands.hpp"
#include "runtime/plan/decoding.hpp"
#include "runtime/plan/host_share.hpp"

namespace flowrun {
namespace {

bool fits(const Plan& plan) {
  return plan.sizing.peak.device <= plan.limits.device && plan.sizing.peak.host <= plan.limits.host;
}

// A cap as a user can type it, from `lowest` on, that `works` and is near the least that does. The
// caps shape the plan, so what the smallest plan needs under a low one says little about that.
int64_t least_cap(int64_t lowest, const std::function<bool(int64_t)>& works) {
  const auto typed = [](int64_t bytes) { return parse_size(size_setting_text(bytes)); };
  int64_t enough = typed(std::max<int64_t>(lowest, 1));
  int64_t too_little = enough;
  for (; enough < kNoLimit / 4 && !works(enough); enough = typed(4 * enough)) too_little = enough;
  constexpr int kHalvings = 5;
  for (int k = 0; k < kHalvings && too_little < enough; ++k) {
    const int64_t middle = typed(std::llround(std::sqrt(too_little) * std::sqrt(enough)));
    (middle == enough || works(middle) ? enough : too_little) = middle;
  }
  return enough;
}

double host_shares_of(const LoweringState& lowering) {
  double sum = 0;
  for (const auto& entry : lowering.by_node) {
    if (const auto* share = std::any_cast<HostShare>(&entry.second)) sum += share->fraction;
  }
  return sum;
}

bool has_little_work(const Graph& graph) {
  constexpr double kMostBytes = 64 * MiB;
  constexpr double kMostTableBytes = MiB;  // which a kept plan holds on to
  constexpr double kMostAdditions = 1e9;
  double bytes = 0;
  double table_bytes = 0;
  double additions = 0;
  for (const Value& value : graph.values) {
    if (value.step && value.step->user.foreign) return false;
    const double count = static_cast<double>(graph.lengths.guess(value.length)) *
                         static_cast<double>(value.frame_size);
    const bool is_table = value.source && !value.external && !value.store && !value.spill;
    (is_table ? table_bytes : bytes) += count * info(value.dtype).bits / 8;
    if (value.step) additions += count * value.step->hints.cost;
  }
  return bytes <= kMostBytes && table_bytes <= kMostTableBytes && additions <= kMostAdditions;
}

std::string refusal_of(Footprint given, Footprint enough) {
  std::vector<std::string> problems;
  for (const auto& [key, memory] :
       {std::pair{"device_memory", &Footprint::device}, {"host_memory", &Footprint::host}}) {
    if (enough.*memory == given.*memory) continue;
    problems.push_back(fmt::format("one chunk of this job doesn't fit in {}; set {} to at least {}",
                                   size_text(given.*memory), key,
                                   size_setting_text(enough.*memory)));
  }
  return fmt::format("{}", fmt::join(problems, "; and "));
}

}  // namespace

CapsTooSmall::CapsTooSmall(Footprint given, Footprint enough)
    : InputError{refusal_of(given, enough)},
      advised{enough.device > given.device ? enough.device : 0,
              enough.host > given.host ? enough.host : 0} {}

Planner::Planner(const JobSpec& job, Wiring wiring, int threads, Footprint likely,
                 LoweringState lowering)
    : job_{job},
      wiring_{std::move(wiring)},
      threads_{threads},
      likely_{likely},
      lowering_{std::move(lowering)} {
  const LoweringChoices choices =
      choices_for(job.settings.place.value_or(Place::cpu), likely, {threads, 1, 1}, 1);
  const Plan& plan = first_.emplace(choices, draft(choices)).second;
  const Graph& graph = plan.graph;
  needs_cuda_ = graph.needs_cuda;
  brings_framework_ = std::ranges::any_of(graph.values, &Value::brings_framework);
  overlaps_kernels_ = std::ranges::any_of(graph.values, [&](const Value& value) {
    return value.step ? value.step->is<OnePerChunk>()
                      : value.tiles != nullptr && job.settings.decode == Decode::device;
  });
  reads_a_pipe_ = !graph.inflows.empty();
  if (!job.settings.place) work_ = {graph, plan.segments, threads, job.settings.ranks};
  is_small_ = lowering_.read_paths.empty() && lowering_.written_paths.empty() && !reads_a_pipe_ &&
              has_little_work(graph);
  // A service was set up by what only a finished lowering knows, such as who writes to stdout.
  if (!graph.services().empty()) first_.reset();
}

LoweringChoices Planner::choices_for(Place place, Footprint limits, const Team& team,
                                     int64_t grain_divisor) const {
  const Footprint each{limits.device / team.on_one_card, limits.host / team.devices(job_.settings)};
  const auto grain = [&](Place of) {
    const Grain whole = grain_for(of, job_.settings, each);
    return Grain{ceil_div(whole.preferred, grain_divisor),
                 ceil_div(std::min(whole.most, kMaxElements), grain_divisor),
                 {each.device / grain_divisor, each.host / grain_divisor},
                 job_.settings.ranks * (of == Place::cuda ? std::max(1, team.gpus) : 1),
                 job_.settings.several_hosts};
  };
  return {place, grain(Place::cpu), grain(Place::cuda)};
}

Plan Planner::draft(const LoweringChoices& choices) {
  if (first_ && first_->first == choices) return (*std::exchange(first_, std::nullopt)).second;
  first_.reset();
  Plan plan{lower(job_, wiring_, choices, lowering_), {}, {}, {}, {}};
  const Grain& grain = choices.place == Place::cpu ? choices.cpu_grain : choices.cuda_grain;
  plan.segments = cut_into_segments(plan.graph, grain.preferred / 8);
  LoweringChoices plainer = choices;
  plainer.in_order.merge(decoded_twice(plan.graph, plan.segments));
  if (plainer.in_order != choices.in_order) return draft(plainer);
  keep_to_bands(plan.graph, plan.segments, job_.settings, grain.room);
  choose_decoders(plan.graph, plan.segments, job_.settings, grain.room);
  return plan;
}

Plan Planner::attempt(const LoweringChoices& choices, Footprint limits,
                      const std::vector<int>& gpus, int64_t set_aside) {
  if (lowering_.stopping && lowering_.stopping()) throw Cancelled{};
  const Team team = team_of(threads_, gpus);
  Plan plan = draft(choices);
  plan.grains = {choices.cpu_grain, choices.cuda_grain};
  plan.limits = limits;
  plan.gpus = gpus;
  plan.graph.reserved_host_bytes += job_.listed_bytes + set_aside;
  spread_over(team, job_.settings, plan.graph, plan.segments);
  plan.sizing = size_segments(plan.graph, plan.segments, job_.settings, team, limits);
  plan.spilling = plan_spills(plan.graph, plan.segments, plan.sizing.tiers,
                              limits.host - plan.sizing.peak.host, job_.settings.io);
  if (plan.spilling.scratch > 0)
    plan.sizing = size_segments(plan.graph, plan.segments, job_.settings, team, limits);
  return plan;
}

std::optional<Plan> Planner::fitting(Place place, Footprint limits, const std::vector<int>& gpus,
                                     int64_t set_aside) {
  if (saved_grains) {
    auto [cpu, cuda] = *saved_grains;
    cpu.several_hosts = cuda.several_hosts = job_.settings.several_hosts;
    if (Plan plan = attempt({place, cpu, cuda}, limits, gpus, set_aside); fits(plan)) return plan;
  }
  const Team team = team_of(threads_, gpus);
  for (const int64_t divisor : {int64_t{1}, int64_t{16}, kMaxElements}) {
    Plan plan = attempt(choices_for(place, limits, team, divisor), limits, gpus, set_aside);
    if (fits(plan)) return plan;
  }
  return std::nullopt;
}

Footprint Planner::enough_for(Place place, Footprint limits, const std::vector<int>& gpus) {
  const Footprint early = early_refusal ? early_refusal->advised : Footprint{};
  Footprint enough{std::max(limits.device, early.device), std::max(limits.host, early.host)};
  const double shares = host_shares_of(lowering_);
  const auto works = [&](int64_t device, int64_t host) {
    // The true result of a node that comes first may need more than its stand-in.
    const auto safe = [&](int64_t cap) { return early_refusal ? cap - cap / 3 : cap; };
    const double growth = host > limits.host ? shares * static_cast<double>(host) : 0;
    return fitting(place, {safe(device), safe(host)}, gpus, std::llround(growth)).has_value();
  };
  const auto device_works = [&](int64_t device) {
    return works(device, enough.host) || works(device, kNoLimit);
  };
  if (!device_works(enough.device)) enough.device = least_cap(enough.device, device_works);
  if (enough.host > limits.host || !works(enough.device, enough.host))
    enough.host = least_cap(enough.host, std::bind_front(works, enough.device));
  return enough;
}

Plan Planner::plan(Place place, Footprint limits, const std::vector<int>& gpus) {
  if (std::optional<Plan> plan = early_refusal ? std::nullopt : fitting(place, limits, gpus))
    return *std::move(plan);
  const Footprint enough = enough_for(place, limits, gpus);
  throw enough == limits && early_refusal ? *early_refusal : CapsTooSmall{limits, enough};
}

}  // namespace flowrun
