#include "runtime/plan/explain.hpp"

#include "runtime/base/log.hpp"

namespace flowrun {
namespace {

const char* way_in(const Segment& segment, const Instance& instance, const Source& source) {
  if (instance.resident) return "resident, since every chunk needs the same part";
  if (instance.tier.share > 0) return "kept on the GPU while it fits, since it has been there";
  if (instance.route == Route::in_place) return "in place, since kernels can reach its array";
  if (instance.route == Route::mapped)
    return "mapped, since it is cached and read straight through";
  if (instance.route == Route::copied) return "copied, since the GPU can reach its array";
  if (instance.route == Route::decoded) return "staged as it is stored, since the GPU decodes it";
  if (instance.route == Route::staged) return "staged, since it is in the host's memory or cache";
  if (source.is_slow()) return "buffered, and read asynchronously, since it comes from a disk";
  if (segment.place == Place::cpu) return "buffered, since it is no array in memory";
  if (segment.mapped) return "buffered in mapped memory, since chunks are tiny or `transfer` asks";
  return "buffered, since chunks are too small to stage or `transfer` asks";
}

const char* way_out(const Segment& segment, const Drain& drain, Sink& sink) {
  if (drain.tier.share > 0) return "kept on the GPU while it fits, since only the GPU reads it";
  if (drain.route == Route::in_place) return "in place, since it can take the kernel's own buffer";
  if (drain.route == Route::staged) return "staged, since a whole chunk would be slow to pin";
  if (drain.route == Route::copied) {
    return segment.place == Place::cpu ? "in place, since kernels can reach its array"
                                       : "copied, since the GPU can reach its array";
  }
  if (sink.waits_for_disk())
    return "buffered, and written asynchronously, since it bypasses the cache";
  return segment.place == Place::cpu ? "buffered, since chunks must wait for their order"
                                     : "buffered, since it must come back from the GPU";
}

void explain(const Graph& graph, const Segment& segment, size_t number) {
  log_at(LogLevel::debug, "chunk: segment {}, {}, {}{}", number, heading_of(graph, segment),
         segment.has_one_chunk(graph) ? "since that is all there is" : segment.chunk_reason,
         segment.was_shrunk ? ", and then cut down to fit the caps" : "");
  for (const Instance& instance : segment.instances) {
    const Value& value = graph.values[instance.value];
    if (!value.source) continue;
    log_at(LogLevel::debug, "route: segment {}, from {}: {}", number, label_of(graph, value),
           way_in(segment, instance, *value.source));
  }
  for (const Drain& drain : segment.drains) {
    const Output& output = graph.outputs[drain.output];
    log_at(LogLevel::debug, "route: segment {}, to {}: {}", number, label_of(graph, output),
           way_out(segment, drain, *output.sink));
  }
}

}  // namespace

void explain(const Plan& plan) {
  if (!is_logged(LogLevel::debug)) return;
  const Graph& graph = plan.graph;
  for (size_t k = 0; k < plan.segments.size(); ++k) explain(graph, plan.segments[k], k + 1);
  for (const TierPlan& tier : plan.sizing.tiers)
    log_at(LogLevel::debug, "tier: {}, since device_memory has that to spare",
           text_of(graph, tier));
  for (const Kept& kept : plan.spilling.kept) {
    log_at(LogLevel::debug, "spill: {} keeps {}{} from pass {}, since pass {} reads it",
           graph.nodes[graph.outputs[kept.output].node].label, kept.known ? "" : "perhaps ",
           size_text(kept.bytes), kept.passes.begin + 1, kept.passes.end);
  }
  if (plan.spilling.scratch > 0) {
    log_at(LogLevel::debug, "spill: {} go to scratch files, since host_memory leaves only {}",
           size_text(plan.spilling.scratch), size_text(plan.limits.host - plan.sizing.peak.host));
  }
}

}  // namespace flowrun
