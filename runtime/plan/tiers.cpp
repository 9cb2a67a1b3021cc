#include "runtime/plan/tiers.hpp"

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// A segment's buffer that would be copied to or from a tier.
struct Use {
  const Segment* segment;
  const Instance* instance;
  TierAccess* access;
  GatheredSource::Runs runs{};

  bool is_on_one_gpu() const {
    return segment->place == Place::cuda && segment->gpus == 1 && segment->twin.empty() &&
           !segment->mapped && !instance->resident && instance->offset >= 0;
  }
};

// The first of its uses makes or uploads the bytes.
struct Candidate {
  int output;
  std::vector<Use> uses;
  int64_t wanted = 0;

  Level first() const { return uses.front().segment->level; }
  Level last() const { return uses.back().segment->level; }
};

int64_t bytes_in(const Graph& graph, int value, int64_t elements) {
  return bytes_of(graph.values[value].dtype, elements);
}

int64_t total_bytes(const Graph& graph, int value) {
  const Value& whole = graph.values[value];
  const std::optional<int64_t> frames = graph.lengths.known(whole.length);
  return frames ? bytes_of(whole.dtype, *frames * whole.frame_size) : kNoLimit;
}

// Only the GPU knows how long a variable result is, so that goes to the host. So does all that the
// host would read, or that would take many short copies.
std::optional<Candidate> result_of(const Graph& graph, std::span<Segment> segments,
                                   const Segment& maker, Drain& drain) {
  const Output& output = graph.outputs[drain.output];
  const Step* step = graph.values[output.value].step.get();
  if (!(output.copies || output.spill) || (step != nullptr && step->variable)) return std::nullopt;
  Candidate result{drain.output, {{&maker, &maker.instances[drain.instance], &drain.tier}}};
  if (output.scatter) result.uses[0].runs = output.scatter->runs;
  const Source* kept = output.spill ? static_cast<Source*>(output.spill.get()) : output.store.get();
  for (Segment& segment : segments) {
    for (Instance& instance : segment.instances) {
      const Value& value = graph.values[instance.value];
      if (value.guide.get() == kept) return std::nullopt;
      if (value.store.get() != kept && value.spill.get() != kept) continue;
      const std::optional<GatheredSource::Runs> runs =
          GatheredSource::runs_within(*value.source, *kept);
      if (!runs) return std::nullopt;
      result.uses.push_back({&segment, &instance, &instance.tier, *runs});
    }
  }
  // Runs that follow a guide aren't known yet. Those of a sort's merge are long.
  const auto suits = [&](const Use& use) {
    const int value = use.instance->value;
    const int64_t bytes = total_bytes(graph, value);
    return use.is_on_one_gpu() && (!use.runs || graph.values[value].guide ||
                                   (bytes < kNoLimit && has_long_runs(use.runs, bytes)));
  };
  return std::ranges::all_of(result.uses, suits) ? std::optional{result} : std::nullopt;
}

std::vector<Candidate> find_candidates(const Graph& graph, std::span<Segment> segments) {
  std::vector<Candidate> found;
  std::set<const TierAccess*> of_results;
  std::map<int, std::vector<Use>> uploads;
  for (Segment& segment : segments) {
    for (Instance& instance : segment.instances) {
      instance.tier = {};
      const Use use{&segment, &instance, &instance.tier};
      if (graph.values[instance.value].source && use.is_on_one_gpu() && segment.rounds == 1 &&
          !of_results.contains(use.access))
        uploads[instance.value].push_back(use);
    }
    for (Drain& drain : segment.drains) {
      drain.tier = {};
      const std::optional<Candidate> result = result_of(graph, segments, segment, drain);
      if (!result) continue;
      found.push_back(*result);
      for (const Use& use : result->uses) of_results.insert(use.access);
    }
  }
  for (const auto& [value, uses] : uploads) found.push_back({-1, uses});
  std::erase_if(found, [](const Candidate& one) { return one.first() == one.last(); });
  return found;
}

// A later pass needs all that the first use goes through. Within a pass, each ring lets a segment
// get its own slots and its reader's ahead, or further if the ring holds only its sums.
int64_t wanted_bytes(const Graph& graph, const Candidate& candidate) {
  constexpr int64_t kBehindSums = 64 * MiB;
  const auto& [segment, instance, access, runs] = candidate.uses.front();
  int64_t all = total_bytes(
      graph, candidate.output < 0 ? instance->value : graph.outputs[candidate.output].whole());
  if (const std::optional<int64_t> ticks = segment->known_ticks(graph); ticks && !runs)
    all = std::min(all, bytes_in(graph, instance->value,
                                 instance->rate.floor_of(*ticks) + instance->capacity));
  if (candidate.first().pass < candidate.last().pass) return all;
  int64_t lead = 0;
  for (const Use& use : candidate.uses) {
    const int64_t chunk = bytes_in(graph, use.instance->value, use.instance->capacity);
    lead = std::max(lead, 2 * (use.segment->slots + 1) * chunk);
  }
  if (candidate.output < 0) lead = std::max(lead, kBehindSums);
  return std::min(all, lead * (candidate.last().depth - candidate.first().depth));
}

// Scattered runs may lie anywhere. Looking for gathered ones costs more than a small share saves.
int64_t least_bytes(const Graph& graph, const Candidate& candidate) {
  const auto& [output, uses, wanted] = candidate;
  if (uses[0].runs) return wanted;
  if (std::ranges::any_of(uses, [](const Use& use) { return use.runs != nullptr; }))
    return wanted / 2;
  return std::min(wanted, 2 * bytes_in(graph, uses[0].instance->value, uses[0].instance->capacity));
}

// The lowest at which so many bytes are free throughout those passes.
int64_t free_offset(std::vector<TierPlan> others, Range passes, int64_t bytes) {
  std::ranges::sort(others, {}, &TierPlan::offset);
  int64_t at = 0;
  for (const TierPlan& other : others) {
    const bool coincides = other.passes.begin < passes.end && passes.begin < other.passes.end;
    if (coincides && at + bytes > other.offset) at = std::max(at, other.end());
  }
  return at;
}

}  // namespace

std::vector<TierPlan> plan_tiers(const Graph& graph, std::span<Segment> segments, int64_t room) {
  std::vector<Candidate> candidates = find_candidates(graph, segments);
  for (Candidate& one : candidates) one.wanted = round_up(wanted_bytes(graph, one), kGpuAlignment);
  std::ranges::stable_sort(candidates, {}, &Candidate::wanted);
  std::vector<TierPlan> tiers;
  for (const Candidate& candidate : candidates) {
    const auto& [output, uses, wanted] = candidate;
    const Range passes{candidate.first().pass, candidate.last().pass + 1};
    const int64_t offset = free_offset(tiers, passes, wanted);
    const int64_t capacity = std::min(wanted, round_down(room - offset, kGpuAlignment));
    if (wanted == 0 || wanted >= kNoLimit || capacity < least_bytes(graph, candidate)) continue;
    const auto tier = std::make_shared<DeviceTier>(capacity);
    tiers.push_back({tier, uses.back().instance->value, output, passes, wanted, offset});
    for (const auto& [segment, instance, access, runs] : uses) {
      const int64_t start = runs ? 0 : std::max<int64_t>(instance->lowest, 0);
      const bool uploads_first = output < 0 && segment->level == candidate.first();
      *access = {tier.get(), tier->add_cursor(bytes_in(graph, instance->value, start)), runs,
                 output < 0,
                 uploads_first ? 0 : static_cast<double>(capacity) / static_cast<double>(wanted)};
    }
  }
  return tiers;
}

int64_t memory_of(std::span<const TierPlan> tiers) {
  int64_t bytes = 0;
  for (const TierPlan& tier : tiers) bytes = std::max(bytes, tier.end());
  return bytes;
}

}  // namespace flowrun
