#include "runtime/engine/gate.hpp"

#include <limits>

#include "runtime/engine/meters.hpp"

namespace flowrun {
namespace {

constexpr int64_t kIdle = std::numeric_limits<int64_t>::max();

}  // namespace

Gate::Gate(const Graph& graph, const Segment& segment) : graph_{graph}, segment_{segment} {
  for (int k = 0; k < std::ssize(segment.instances); ++k) {
    const Instance& instance = segment.instances[k];
    const Value& value = graph.values[instance.value];
    always_ready_ = always_ready_ && !value.store && graph.lengths.known(value.length);
    if (!value.store) continue;
    readers_.push_back({k, value.store.get(), value.store->add_reader(), !instance.resident});
  }
}

void Gate::start(std::span<Slot> slots) {
  slots_ = slots;
  for (Slot& slot : slots) free_.push_back(&slot);
  first_ticks_.assign(slots.size(), kIdle);
  for (const auto& [k, store, reader, follows] : readers_) {
    const Instance& instance = segment_.instances[k];
    const int64_t chunk_bytes = bytes_of(graph_.values[instance.value].dtype, instance.capacity);
    if (follows) store->start(reader, (segment_.slots + 1) * chunk_bytes);
  }
}

bool Gate::is_past_end(const std::vector<Extent>& lengths) const {
  return std::ranges::all_of(segment_.drains, [&](const Drain& drain) {
    const Instance& from = segment_.instances[drain.instance];
    const Value& value = graph_.values[from.value];
    const Extent frames = lengths[value.length];
    return frames.final && round_down(from.rate.floor_of(next_tick_), from.granule) >=
                               frames.count * value.frame_size;
  });
}

bool Gate::is_ready(Range ticks, const std::vector<Extent>& lengths) {
  if (!segment_.infer(graph_, ticks, lengths, ranges_)) return false;
  return std::ranges::all_of(readers_, [&](const StoreReader& reader) {
    const Range range = ranges_.instances[reader.instance];
    const DType dtype = graph_.values[segment_.instances[reader.instance].value].dtype;
    return !reader.follows || range.empty() ||
           bytes_of(dtype, range.end) <= reader.store->extent().count;
  });
}

// A part of a planned chunk needs no more memory than the whole.
Range Gate::ready_part(Range whole, const std::vector<Extent>& lengths) {
  int64_t ready = whole.begin;
  for (int64_t unready = whole.end; unready - ready > 1;) {
    const int64_t middle = std::midpoint(ready, unready);
    (is_ready({whole.begin, middle}, lengths) ? ready : unready) = middle;
  }
  const bool useful = is_ready({whole.begin, ready}, lengths) &&
                      !std::ranges::all_of(ranges_.drains, &Range::empty);
  return {whole.begin, useful ? ready : whole.begin};
}

Slot* Gate::admit(const std::vector<Extent>& lengths, double overdue) {
  if (exhausted_ || is_past_end(lengths)) return nullptr;
  for (const Drain& drain : segment_.drains) {
    const Store* store = graph_.outputs[drain.output].store.get();
    if (store != nullptr && store->full()) return nullptr;
  }
  Range ticks{next_tick_, round_down(next_tick_, segment_.ticks) + segment_.ticks};
  if (!always_ready_ && !is_ready(ticks, lengths)) {
    if (waiting_since_ == 0) waiting_since_ = now();
    if (waiting_since_ > overdue || (ticks = ready_part(ticks, lengths)).empty()) return nullptr;
  }

  Slot& slot = *free_.back();
  free_.pop_back();
  if (!readers_.empty()) first_ticks_[&slot - slots_.data()] = ticks.begin;
  slot.sequence = sequence_++;
  slot.ticks = ticks;
  slot.round = 0;
  slot.lengths = lengths;
  next_tick_ = ticks.end;
  waiting_since_ = 0;
  return &slot;
}

void Gate::retire(Slot& slot) {
  free_.push_back(&slot);
  if (readers_.empty()) return;
  first_ticks_[&slot - slots_.data()] = kIdle;
  release_before(std::min(next_tick_, std::ranges::min(first_ticks_)));
}

void Gate::release_before(int64_t oldest) {
  for (const auto& [k, store, reader, follows] : readers_) {
    const Instance& instance = segment_.instances[k];
    const int64_t needed =
        instance.rate.floor_of(round_down(oldest, segment_.ticks)) + instance.lowest;
    if (follows)
      store->release(reader, needed * info(graph_.values[instance.value].dtype).bits / 8);
  }
}

void Gate::archive(Archive& archive) {
  archive(next_tick_, closed_);
  if (!archive.restoring()) return;
  exhausted_ = closed_;
  release_before(next_tick_);
  for (const StoreReader& reader : readers_) {
    if (closed_) reader.store->finish(reader.reader);
  }
}

bool Gate::close(const std::vector<Extent>& lengths) {
  if (closed_ || !is_past_end(lengths)) return false;
  exhausted_ = true;
  if (in_flight() > 0) return false;
  for (const StoreReader& reader : readers_) reader.store->finish(reader.reader);
  for (const Drain& drain : segment_.drains) {
    const Output& output = graph_.outputs[drain.output];
    const Value& value = graph_.values[output.whole()];
    output.sink->end(bytes_of(value.dtype, lengths[value.length].count * value.frame_size));
  }
  return closed_ = true;
}

}  // namespace flowrun
