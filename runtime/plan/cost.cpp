#include "runtime/plan/cost.hpp"

#include "runtime/plan/layout.hpp"

namespace flowrun {
namespace {

// Measured on the host in docs/performance.md.
constexpr double kAdditionsPerCoreSecond = 16e9;
constexpr double kReadBytesPerCoreSecond = 5e9;
constexpr double kFedBytesPerCoreSecond = 3e9;
constexpr double kFedBytesPerSecond = 40e9;
constexpr double kReturnedBytesPerSecond = 36e9;
constexpr double kAdditionsPerGpuSecond = 10e12;
constexpr double kGpuStartAndStopSeconds = 0.35;

}  // namespace

Estimate estimate(const Graph& graph, std::span<const Segment> segments, int threads, int ranks) {
  Estimate total;
  double library_seconds = 0;
  bool gpu_starts_anyway = false;
  for (const Segment& segment : segments) {
    gpu_starts_anyway |= segment.place == Place::cuda;
    if (segment.place == Place::cuda) continue;
    const auto ticks = static_cast<double>(segment.ticks_to_cover(
                           graph, [&](int length) { return graph.lengths.guess(length); })) /
                       ranks;
    const double additions = ticks * additions_per_tick(graph, segment);
    for (const Instance& instance : segment.instances) {
      const Step* step = graph.values[instance.value].step.get();
      if (step == nullptr) continue;
      library_seconds = std::max(library_seconds, step->hints.cuda_start_seconds);
    }
    if (additions == 0) continue;  // a plain copy stays on the host either way
    const BytesPerTick bytes = bytes_per_tick(graph, segment);
    total.cpu_seconds +=
        (additions / kAdditionsPerCoreSecond + ticks * bytes.read / kReadBytesPerCoreSecond) /
        threads;
    total.cuda_seconds += std::max(
        {ticks * bytes.read / std::min(kFedBytesPerSecond, threads * kFedBytesPerCoreSecond),
         ticks * bytes.written / kReturnedBytesPerSecond, additions / kAdditionsPerGpuSecond});
  }
  total.cuda_seconds += library_seconds + (gpu_starts_anyway ? 0 : kGpuStartAndStopSeconds);
  return total;
}

}  // namespace flowrun
