#include "runtime/plan/spilling.hpp"

#include <filesystem>

#include "runtime/base/shape.hpp"

namespace flowrun {
namespace {

std::vector<Kept> find_kept(const Graph& graph, std::span<const Segment> segments) {
  std::vector<Kept> all;
  for (int k = 0; k < std::ssize(graph.outputs); ++k) {
    const Output& output = graph.outputs[k];
    const Value& written = graph.values[output.value];
    Range passes{written.level.pass, written.level.pass + 1};
    const Value* read = nullptr;
    for (const Segment& segment : segments) {
      for (const Instance& instance : segment.instances) {
        const Value& value = graph.values[instance.value];
        const bool reads = output.spill ? value.spill == output.spill || value.guide == output.spill
                                        : output.store && value.store == output.store;
        if (!reads) continue;
        passes.end = std::max<int64_t>(passes.end, segment.level.pass + 1);
        read = &value;
      }
    }
    if (passes.size() == 1) continue;
    // A host stage may store much less than it is given, and a spill may be read in part.
    const Value& whole = output.spill ? graph.values[output.whole()] : *read;
    all.push_back({k, passes,
                   bytes_of(whole.dtype, graph.lengths.guess(whole.length) * whole.frame_size),
                   graph.lengths.known(whole.length).has_value()});
  }
  std::ranges::stable_sort(all, {}, &Kept::bytes);
  return all;
}

}  // namespace

Spilling plan_spills(const Graph& graph, std::span<const Segment> segments,
                     std::span<const TierPlan> tiers, int64_t memory, IoMode mode) {
  Spilling spilling{find_kept(graph, segments)};
  std::vector<int64_t> in_memory(segments.back().level.pass + 1);
  std::vector<int64_t> in_scratch(in_memory.size());
  for (const Kept& kept : spilling.kept) {
    if (!kept.known) continue;
    const auto during = [&](std::vector<int64_t>& bytes) {
      return std::span{bytes}.subspan(kept.passes.begin, kept.passes.size());
    };
    const auto tier = std::ranges::find(tiers, kept.output, &TierPlan::output);
    const int64_t rest = kept.bytes - (tier == tiers.end() ? 0 : tier->tier->capacity());
    if (rest <= 0) continue;
    const bool fits = std::ranges::max(during(in_memory)) + rest <= memory;
    for (int64_t& bytes : during(fits ? in_memory : in_scratch)) bytes += fits ? rest : kept.bytes;
    Spill* spill = graph.outputs[kept.output].spill.get();
    const bool direct =
        mode == IoMode::direct || (mode == IoMode::automatic && kept.bytes >= kLargeFile);
    if (spill != nullptr && !fits && direct) spill->bypass_memory();
  }
  spilling.memory = std::ranges::max(in_memory);
  spilling.scratch = std::ranges::max(in_scratch);
  return spilling;
}

void require_scratch(const Spilling& spilling, const std::string& folder) {
  if (spilling.scratch == 0) return;
  std::error_code error;
  const auto free = static_cast<int64_t>(std::filesystem::space(folder, error).available);
  if (error) throw InputError{failure_text("keep scratch files in", folder, error.value())};
  if (free >= spilling.scratch) return;
  throw InputError{fmt::format(
      "this job needs {} of scratch space, but '{}' has {} free; set scratch to another folder, or "
      "raise host_memory",
      size_text(spilling.scratch), folder, size_text(free))};
}

}  // namespace flowrun
