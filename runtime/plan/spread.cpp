#include "runtime/plan/spread.hpp"

#include <numeric>

#include "runtime/base/parallel.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/tiled_source.hpp"

namespace flowrun {
namespace {

constexpr double kAdditionsInAPart = 1 << 20;
constexpr double kAdditionsToDecodeAByte = 4;

// The outputs that one core takes at a time.
int64_t part_of(const Value& value, const Segment& segment, int64_t capacity) {
  constexpr int64_t kPartsPerHalo = 8;
  constexpr int64_t kFewestParts = 4;
  const Step& step = *value.step;
  const bool is_on_workers = segment.calls == Calls::on_workers || segment.large_tiles > 0;
  if (!is_on_workers || step.is<LargeTiles>() || step.variable ||
      step.user.calls != Calls::on_workers)
    return capacity;
  double least = std::max(kAdditionsInAPart / std::max(step.hints.cost, 1.0),
                          static_cast<double>(step.hints.worthwhile));
  for (const auto& [from, reach] : step.inputs) {
    if (reach.resident() || reach.unit() > step.granule) continue;
    least = std::max(least, kPartsPerHalo * static_cast<double>(reach.out_period) *
                                static_cast<double>(reach.end - reach.begin - reach.in_period) /
                                static_cast<double>(reach.in_period));
  }
  if (kFewestParts * least > static_cast<double>(capacity)) return capacity;
  const int64_t part =
      round_up(static_cast<int64_t>(least) + 1, std::lcm(step.granule, per_byte(value.dtype)));
  const int64_t most_work = segment.large_tiles > 0 ? 4 * MiB : 512 * KiB;
  return step.workspace(part, Place::cpu) > most_work ? capacity : std::min(part, capacity);
}

}  // namespace

Kernel spread_kernel(const Graph& graph, const Segment& segment, const Instance& instance) {
  const Value& value = graph.values[instance.value];
  const int64_t size = part_of(value, segment, instance.capacity);
  Kernel kernel = value.step->cpu_kernel(size);
  if (size == instance.capacity) return kernel;

  return [size, kernel = std::move(kernel), dtype = value.dtype,
          workspace = value.step->workspace(size, Place::cpu)](const Launch& whole) {
    std::mutex mutex;
    in_parallel(whole.out.end - whole.out.begin, size, [&](Range part) {
      const Scratch<u8> work(workspace);
      Status status{};
      Launch launch = whole;
      launch.out = {whole.out.data + bytes_of(dtype, part.begin), whole.out.begin + part.begin,
                    whole.out.begin + part.end, whole.out.total};
      launch.work = work.data();
      launch.status = &status;
      kernel(launch);
      if (whole.status == nullptr) return;
      const std::scoped_lock lock{mutex};
      whole.status->clipped += status.clipped;
      whole.status->overflow |= status.overflow;
    });
  };
}

double cores_for_a_chunk(const Graph& graph, const Segment& segment) {
  double all = 1;
  double in_series = 1;
  for (const Instance& instance : segment.instances) {
    const Value& value = graph.values[instance.value];
    if (value.tiles != nullptr) {
      all +=
          kAdditionsToDecodeAByte * static_cast<double>(bytes_of(value.dtype, instance.capacity));
      in_series += kAdditionsToDecodeAByte * static_cast<double>(value.tiles->cell_bytes());
    }
    if (!value.step) continue;
    const double own = value.step->hints.cost * static_cast<double>(instance.capacity);
    all += own;
    in_series += value.step->hints.shares_columns
                     ? std::min(own, kAdditionsInAPart)
                     : value.step->hints.cost *
                           static_cast<double>(part_of(value, segment, instance.capacity));
  }
  return all / in_series;
}

}  // namespace flowrun
