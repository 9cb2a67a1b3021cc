#include "runtime/plan/explain.hpp"

#include "runtime/base/log.hpp"

namespace flowrun {
namespace {

const char* way_in(const Segment& segment, const Instance& instance, const Source& source) {
  if (instance.resident) return "is loaded once, since every chunk needs the same part";
  if (instance.mirror >= 0 && !instance.fills_mirror)
    return "stays on the GPU, since an earlier segment uploads it too";
  if (instance.route == Route::in_place) return "is used where it lies, since it is an array there";
  if (instance.route == Route::copied) return "is copied by the GPU, which can reach its array";
  if (instance.route == Route::staged)
    return "is uploaded in small pinned pieces, since it is in the host's memory or cache";
  if (source.is_slow()) return "is read asynchronously, since it comes from a disk";
  if (segment.mapped) return "is read into mapped memory, which spares small chunks a copy";
  return "is read into the chunk's buffer, since a kernel can't use it where it lies";
}

const char* way_out(const Drain& drain, const Sink& sink) {
  if (drain.route == Route::copied) return "is filled by the device, which can reach its array";
  if (drain.route == Route::staged)
    return "is downloaded in small pinned pieces, since a whole chunk would be slow to pin";
  if (sink.needs().disk) return "is written asynchronously, since it goes straight to a disk";
  if (sink.needs().order) return "gets one chunk at a time, since it needs them in order";
  return "gets each chunk as it ends, since any order will do";
}

void explain(const Graph& graph, const Segment& segment, size_t number) {
  log_at(LogLevel::debug, "chunk: segment {}, {}, {}{}", number, heading_of(graph, segment),
         segment.chunk_reason, segment.was_shrunk ? ", and then cut down to fit the caps" : "");
  for (const Instance& instance : segment.instances) {
    const Value& value = graph.values[instance.value];
    if (!value.source) continue;
    log_at(LogLevel::debug, "route: in segment {}, {} {}", number, label_of(graph, value),
           way_in(segment, instance, *value.source));
  }
  for (const Drain& drain : segment.drains) {
    const Output& output = graph.outputs[drain.output];
    log_at(LogLevel::debug, "route: in segment {}, {} {}", number, label_of(graph, output),
           way_out(drain, *output.sink));
  }
}

}  // namespace

void explain(const Plan& plan) {
  if (!is_logged(LogLevel::debug)) return;
  const Graph& graph = plan.graph;
  for (size_t k = 0; k < plan.segments.size(); ++k) explain(graph, plan.segments[k], k + 1);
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
