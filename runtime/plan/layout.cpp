#include "runtime/plan/layout.hpp"

#include <map>

#include "runtime/base/text.hpp"
#include "runtime/plan/buffers.hpp"
#include "runtime/plan/decoding.hpp"

namespace flowrun {
namespace {

// For every granule and period, the longest first: the ticks for one, and for a whole number.
auto units_of(const Graph& graph, const Segment& segment) {
  std::multimap<int64_t, int64_t, std::greater<>> units;
  const auto add = [&](Ratio rate, int64_t unit) {
    units.emplace(rate.count_for(unit), rate.scaled(1, unit).under);
  };
  for (const Instance& instance : segment.instances) {
    if (instance.resident) continue;
    add(instance.rate, instance.granule);
    for (const Input& input : graph.values[instance.value].inputs) {
      if (!input.reach.resident()) add(instance.rate, input.reach.unit());
    }
  }
  return units;
}

// The nearest chunk that holds at least one of each, and as far as possible a whole number of each,
// so that nothing is computed twice.
int64_t snapped(const Graph& graph, const Segment& segment, int64_t ticks) {
  if (segment.quantum > 1) return std::max(round_down(ticks, segment.quantum), segment.quantum);
  const auto units = units_of(graph, segment);
  const int64_t least = units.begin()->first;
  ticks = std::max(ticks, least);
  int64_t quantum = 1;
  for (const auto& [one, whole] : units) {
    const Int128 multiple = Int128{quantum} / std::gcd(quantum, whole) * whole;
    if (multiple <= ticks) quantum = static_cast<int64_t>(multiple);
  }
  return std::max(round_down(ticks, quantum), round_up(least, quantum));
}

// What holds for an instance's range in every chunk [t0, t1): it lies within
// [t0 * rate + low, t1 * rate + high), and its ends are multiples of `unit`.
struct Envelope {
  int64_t low;
  int64_t high;
  int64_t unit;

  Envelope rounded_out(int64_t period, bool in_step) const {
    if (in_step)
      return {round_down(low, period), round_up(high, period),
              std::max(period, unit % period == 0 ? unit : 0)};
    return unit % period == 0 ? *this : Envelope{low - period + 1, high + period, period};
  }
};

void bound_capacities(const Graph& graph, Segment& segment) {
  std::vector<std::optional<Envelope>> envelopes(segment.instances.size());
  const auto widen = [&](int k, Envelope by) {
    const Envelope known = envelopes[k].value_or(by);
    envelopes[k] = {std::min(known.low, by.low), std::max(known.high, by.high),
                    std::gcd(known.unit, by.unit)};
  };
  for (const Drain& drain : segment.drains) {
    const Instance& from = segment.instances[drain.instance];
    const int64_t early = from.has_uneven_bands                                   ? segment.quantum
                          : from.rate.gives_multiple(segment.ticks, from.granule) ? 0
                                                                                  : from.granule;
    widen(drain.instance, {-early, 0, from.granule});
  }
  for (size_t k = 0; k < segment.instances.size(); ++k) {
    Instance& instance = segment.instances[k];
    const Value& value = graph.values[instance.value];
    const auto rounded = [&](Envelope envelope, int64_t period) {
      return envelope.rounded_out(period, instance.rate.gives_multiple(segment.ticks, period));
    };
    instance.capacity = instance.margin.rounded_out(instance.granule).size();
    if (const std::optional<Envelope> needed = envelopes[k]) {
      const Envelope own = rounded(*needed, instance.granule);
      instance.lowest = own.low;
      instance.capacity =
          round_down(instance.rate.floor_of(segment.ticks) + own.high - own.low, own.unit);
      for (size_t which = 0; which < value.inputs.size(); ++which) {
        const auto [out, in, begin, end, gradual] = value.inputs[which].reach;
        if (in == 0) continue;
        const Envelope whole = gradual ? own : rounded(own, out);
        const auto scale = [&](int64_t n) { return static_cast<int64_t>(Int128{n} * in / out); };
        const int64_t slack = !gradual && whole.low % out == 0 && whole.high % out == 0 ? 0 : 2;
        widen(instance.inputs[which],
              {scale(whole.low) - slack + begin, scale(whole.high) + slack + end - in,
               gradual ? 1 : std::gcd(in, std::gcd(begin, end))});
      }
    }
    const std::optional<int64_t> frames = graph.lengths.known(value.length);
    if (frames)
      instance.capacity =
          std::min(instance.capacity, round_up(*frames * value.frame_size, instance.granule));
    instance.capacity = std::max(instance.capacity, instance.granule);
  }
}

}  // namespace

int64_t common_period(const Graph& graph, const Segment& segment) {
  int64_t period = 1;
  for (const auto& [one, whole] : units_of(graph, segment)) {
    const Int128 multiple = Int128{period} / std::gcd(period, whole) * whole;
    if (multiple >= kMaxElements) return kMaxElements;
    period = static_cast<int64_t>(multiple);
  }
  return period;
}

BytesPerTick bytes_per_tick(const Graph& graph, const Segment& segment) {
  const auto bytes = [&](const Instance& instance) {
    return instance.resident
               ? 0
               : instance.rate.real() * info(graph.values[instance.value].dtype).bits / 8;
  };
  BytesPerTick total;
  for (const Instance& instance : segment.instances) {
    if (!graph.values[instance.value].step)
      total.read += bytes(instance) * static_cast<double>(segment.rounds);
    // What is mapped only passes through a core's cache, and needn't stay there.
    const double share = instance.route == Route::mapped ? 0.125 : 1;
    total.widest = std::max(total.widest, share * bytes(instance));
  }
  for (const Drain& drain : segment.drains)
    total.written += bytes(segment.instances[drain.instance]);
  return total;
}

double additions_per_tick(const Graph& graph, const Segment& segment) {
  double total = 0;
  for (const Instance& instance : segment.instances) {
    if (const Step* step = graph.values[instance.value].step.get())
      total += instance.rate.real() * step->hints.cost;
  }
  return total;
}

double work_per_tick(const Graph& graph, const Segment& segment) {
  constexpr double kAdditionsPerByte = 16;
  return std::max(bytes_per_tick(graph, segment).widest,
                  additions_per_tick(graph, segment) / kAdditionsPerByte);
}

void lay_out(const Graph& graph, Segment& segment, int64_t ticks, Transfer transfer) {
  // For chunks this small, enqueueing a copy costs more than the kernel's reads across the bus.
  constexpr double kWorthCopying = 32 * KiB;
  segment.ticks = snapped(graph, segment, ticks);
  bound_capacities(graph, segment);
  const bool tiny =
      static_cast<double>(segment.ticks) * bytes_per_tick(graph, segment).widest <= kWorthCopying;
  // A framework takes only the GPU's own memory for its arrays.
  const bool has_framework = std::ranges::any_of(segment.instances, [&](const Instance& instance) {
    return graph.values[instance.value].brings_framework();
  });
  segment.mapped = segment.place == Place::cuda && segment.rounds == 1 && !has_framework &&
                   std::ranges::none_of(segment.instances, decodes_on_gpu) &&
                   (transfer == Transfer::mapped || (transfer == Transfer::automatic && tiny));
  place_buffers(graph, segment, transfer);
}

}  // namespace flowrun
