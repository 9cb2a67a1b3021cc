#include "runtime/plan/cost.hpp"

#include "runtime/plan/layout.hpp"

namespace flowrun {
namespace {

// Where even the least chunk is huge, all of its buffers go through main memory.
double uncached_bytes(const Graph& graph, Segment segment, double ticks) {
  lay_out(graph, segment, 1, Transfer::automatic);
  const auto slot = static_cast<double>(segment.slot_bytes + segment.slot_host_bytes);
  return slot > kSpeeds.cache_bytes
             ? slot * std::max(1.0, ticks / static_cast<double>(segment.ticks))
             : 0;
}

}  // namespace

Work::Work(const Graph& graph, std::span<const Segment> segments, int threads, int ranks)
    : threads_{threads} {
  std::set<int> uploaded;
  for (const Segment& segment : segments) {
    gpu_starts_anyway_ |= segment.place == Place::cuda;
    // A plain copy stays on the host either way.
    if (segment.place == Place::cuda || !segment.computes(graph)) continue;
    const auto ticks = static_cast<double>(segment.ticks_to_cover(
                           graph, [&](int length) { return graph.lengths.guess(length); })) /
                       ranks;
    const auto bytes = [&](const Instance& instance) {
      return ticks * instance.rate.real() * info(graph.values[instance.value].dtype).bits / 8;
    };
    Part& part = parts_.emplace_back(ticks * additions_per_tick(graph, segment));
    for (const Instance& instance : segment.instances) {
      const Value& value = graph.values[instance.value];
      if (value.step)
        library_seconds_ = std::max(library_seconds_, value.step->hints.cuda_start_seconds);
      if (value.step || instance.resident) continue;
      const double read = bytes(instance) * static_cast<double>(segment.rounds);
      (value.source->exposed() ? part.in_arrays : part.copied) += read;
      if (uploaded.insert(instance.value).second) part.uploaded += read;
    }
    for (const Drain& drain : segment.drains) {
      const Output& output = graph.outputs[drain.output];
      const double written = bytes(segment.instances[drain.instance]);
      part.written += written;
      if (output.spill || output.sink->exposed()) part.kept += written;
    }
    if (part.in_arrays + part.copied > kSpeeds.cache_bytes)
      part.uncached = uncached_bytes(graph, segment, ticks);
  }
}

Estimate Work::estimate(const Speeds& speeds, bool gpu_is_open) const {
  Estimate total;
  for (const Part& part : parts_) {
    const double clearing = part.kept / (threads_ * speeds.core_cleared_bytes);
    total.cpu_seconds +=
        (part.additions / speeds.core_additions + part.copied / speeds.core_read_bytes) / threads_ +
        part.in_arrays / speeds.memory_bytes + part.uncached / speeds.uncached_bytes + clearing;
    const double up = part.uploaded / std::min(speeds.fed_bytes, threads_ * speeds.core_fed_bytes);
    const double down = part.written / speeds.returned_bytes;
    total.cuda_seconds += std::max({up, down, part.additions / speeds.gpu_additions}) +
                          speeds.two_way_loss * std::min(up, down) + clearing;
  }
  total.cuda_seconds +=
      gpu_is_open || gpu_starts_anyway_ ? speeds.open_gpu_job_seconds : speeds.gpu_start_seconds;
  if (!gpu_is_open) total.cuda_seconds += library_seconds_;
  return total;
}

}  // namespace flowrun
