#include "runtime/engine/chunk_scheduler.hpp"

#include <limits>

#include "runtime/engine/meters.hpp"

namespace flowrun {
namespace {

constexpr int64_t kIdle = std::numeric_limits<int64_t>::max();

}  // namespace

ChunkScheduler::ChunkScheduler(const Graph& graph, const Segment& segment, int number, Deal deal,
                               const std::vector<Delivery>& deliveries)
    : graph_{graph},
      segment_{segment},
      number_{number},
      deal_{deal},
      deliveries_{deliveries},
      next_tick_{deal.first_own(0)} {
  for (int k = 0; k < std::ssize(segment.instances); ++k) {
    const Instance& instance = segment.instances[k];
    const Value& value = graph.values[instance.value];
    always_ready_ = always_ready_ && !value.store && graph.lengths.known(value.length);
    if (instance.tier.tier != nullptr) tiers_.emplace_back(k, &instance.tier);
    if (!value.store) continue;
    readers_.push_back({k, value.store.get(), value.store->add_reader(), !instance.resident});
  }
  for (const Drain& drain : segment.drains) {
    if (drain.tier.tier != nullptr) tiers_.emplace_back(drain.instance, &drain.tier);
  }
}

ChunkScheduler::DeviceQueue& ChunkScheduler::add_queue(const Segment* layout,
                                                       std::span<Slot> slots) {
  DeviceQueue& queue = queues_.emplace_back(layout, slots);
  for (Slot& slot : slots) queue.free.push_back(&slot);
  queue.first_ticks.assign(slots.size(), kIdle);
  if (layout == nullptr) return queue;
  has_ordered_results_ = std::ranges::any_of(segment_.drains, [&](const Drain& drain) {
    return deliveries_[drain.output] != Delivery::direct;
  });
  ++devices_;
  span_ += layout->slots * layout->ticks;
  const int64_t ticks = is_dealt() ? deal_.ranks * (span_ + deal_.stripe) : span_;
  for (const auto& [k, store, reader, follows] : readers_) {
    const Instance& instance = segment_.instances[k];
    const int64_t chunk_bytes = bytes_of(graph_.values[instance.value].dtype, instance.capacity);
    if (follows) store->start(reader, (ceil_div(ticks, segment_.ticks) + 1) * chunk_bytes);
  }
  release_before(first_tick_kept());
  return queue;
}

bool ChunkScheduler::is_past_end(int64_t tick, const std::vector<Extent>& lengths) const {
  return std::ranges::all_of(segment_.drains, [&](const Drain& drain) {
    const Instance& from = segment_.instances[drain.instance];
    const Value& value = graph_.values[from.value];
    const Extent frames = lengths[value.length];
    return frames.final &&
           round_down(from.rate.floor_of(tick), from.granule) >= frames.count * value.frame_size;
  });
}

bool ChunkScheduler::is_ready(Range ticks, const std::vector<Extent>& lengths) {
  if (!segment_.infer(graph_, ticks, lengths, ranges_)) return false;
  return std::ranges::all_of(readers_, [&](const StoreReader& reader) {
    const Range range = ranges_.instances[reader.instance];
    const DType dtype = graph_.values[segment_.instances[reader.instance].value].dtype;
    return !reader.follows || range.empty() ||
           bytes_of(dtype, range.end) <= reader.store->extent().count;
  });
}

// A part of a planned chunk needs no more memory than the whole.
Range ChunkScheduler::ready_part(Range whole, const std::vector<Extent>& lengths) {
  int64_t ready = whole.begin;
  for (int64_t unready = whole.end; unready - ready > 1;) {
    const int64_t middle = std::midpoint(ready, unready);
    (is_ready({whole.begin, middle}, lengths) ? ready : unready) = middle;
  }
  const bool useful = is_ready({whole.begin, ready}, lengths) &&
                      !std::ranges::all_of(ranges_.drains, &Range::empty);
  return {whole.begin, useful ? ready : whole.begin};
}

// A device starts with few chunks, since it may be slow. Near the end, it holds only as much of the
// remaining work as it has done of the rest, so that all of them finish together.
bool ChunkScheduler::has_its_share(const DeviceQueue& queue,
                                   const std::vector<Extent>& lengths) const {
  if (devices_ == 1 || queue.busy_ticks == 0) return false;
  const int64_t at_first = std::max(2, queue.layout->slots / 4) * queue.layout->ticks;
  if (queue.busy_ticks >= at_first + queue.done_ticks) return true;
  bool known = true;
  const int64_t end = segment_.ticks_to_cover(graph_, [&](int length) {
    known = known && lengths[length].final;
    return lengths[length].count;
  });
  int64_t left = (end - next_tick_) / deal_.ranks;
  int64_t done = devices_ * segment_.ticks;  // so that they start as equals
  for (const DeviceQueue& other : queues_) {
    left += other.busy_ticks;
    done += other.done_ticks;
  }
  return known && Int128{queue.busy_ticks + queue.layout->ticks / 2} * done >
                      Int128{left} * (queue.done_ticks + segment_.ticks);
}

Slot& ChunkScheduler::occupy(DeviceQueue& queue) {
  Slot& slot = *queue.free.back();
  queue.free.pop_back();
  ++in_flight_;
  return slot;
}

// A host stage may look at what its chunk was made from, so that must have arrived here too.
Slot* ChunkScheduler::admit_received(DeviceQueue& queue, const std::vector<Extent>& lengths) {
  if (received_.empty() || !is_ready(received_.begin()->second.stamp.ticks, lengths))
    return nullptr;
  Slot& slot = occupy(queue);
  slot.ordered = std::move(received_.extract(received_.begin()).mapped());
  return &slot;
}

void ChunkScheduler::receive(OrderedResult result) {
  const Range ticks = result.stamp.ticks;
  heard_end_ = std::max(heard_end_, ticks.end);
  received_.emplace(ticks.begin, std::move(result));
}

Slot* ChunkScheduler::admit(DeviceQueue& queue, const std::vector<Extent>& lengths,
                            double overdue) {
  if (exhausted_) return nullptr;
  if (queue.layout == nullptr) return admit_received(queue, lengths);
  if (is_past_end(next_tick_, lengths) || has_its_share(queue, lengths)) return nullptr;
  if (halt_ && next_tick_ >= *halt_) return nullptr;
  // Results wait in every rank's memory for those of the slowest.
  if (is_dealt() && has_ordered_results_ &&
      next_tick_ - frontier.tick > 4 * deal_.ranks * (span_ + deal_.stripe))
    return nullptr;
  for (const Drain& drain : segment_.drains) {
    const Store* store = graph_.outputs[drain.output].store.get();
    // Its reader may have halted already.
    if (store != nullptr && store->full() && !halt_) return nullptr;
  }
  // A layout has room for any part of one of its own chunks.
  Range ticks{next_tick_, round_up(next_tick_ + 1, queue.layout->ticks)};
  if (is_dealt()) ticks.end = std::min(ticks.end, round_up(next_tick_ + 1, deal_.stripe));
  if (halt_) ticks.end = std::min(ticks.end, *halt_);
  if (!always_ready_ && !is_ready(ticks, lengths)) {
    if (waiting_since_ == 0) waiting_since_ = now();
    if (waiting_since_ > overdue || (ticks = ready_part(ticks, lengths)).empty()) return nullptr;
  }

  Slot& slot = occupy(queue);
  queue.first_ticks[&slot - queue.slots.data()] = ticks.begin;
  queue.busy_ticks += ticks.size();
  slot.sequence = queue.chunks++;
  slot.ticks = ticks;
  slot.lengths = lengths;
  if (has_ordered_results_) slot.ordered = {{number_, ticks, slot.row, sequence_}};
  ++sequence_;
  own_end_ = ticks.end;
  next_tick_ = is_dealt() ? deal_.first_own(ticks.end) : ticks.end;
  waiting_since_ = 0;
  return &slot;
}

void ChunkScheduler::retire(DeviceQueue& queue, Slot& slot) {
  queue.free.push_back(&slot);
  --in_flight_;
  queue.busy_ticks -= slot.ticks.size();
  queue.done_ticks += slot.ticks.size();
  queue.first_ticks[&slot - queue.slots.data()] = kIdle;
  if (readers_.empty() && tiers_.empty()) return;
  int64_t oldest = first_tick_kept();
  for (const DeviceQueue& any : queues_)
    oldest = std::min(oldest, std::ranges::min(any.first_ticks));
  release_before(oldest);
}

int64_t ChunkScheduler::done_ticks() const {
  int64_t ticks = next_tick_;
  for (const DeviceQueue& queue : queues_) ticks -= queue.busy_ticks;
  return ticks;
}

// A checkpoint is made of the first rank's stores, so those keep what the others' next chunks need.
int64_t ChunkScheduler::first_tick_kept() const { return deal_.rank == 0 ? own_end_ : next_tick_; }

bool ChunkScheduler::has_halted() const {
  const bool has_all = next_tick_ >= *halt_ && (!has_ordered_results_ || frontier.tick >= *halt_);
  return (exhausted_ || has_all) && !is_busy();
}

void ChunkScheduler::release_before(int64_t oldest) {
  const auto first_byte_needed = [&](int k) {
    const auto needed_by = [&](const Segment& layout) {
      const Instance& instance = layout.instances[k];
      return instance.rate.floor_of(round_down(oldest, layout.ticks)) + instance.lowest;
    };
    int64_t needed = needed_by(segment_);
    for (const Segment& twin : segment_.twin) needed = std::min(needed, needed_by(twin));
    return needed * info(graph_.values[segment_.instances[k].value].dtype).bits / 8;
  };
  for (const auto& [k, store, reader, follows] : readers_) {
    if (follows) store->release(reader, first_byte_needed(k));
  }
  for (const auto& [k, tier] : tiers_) tier->release(first_byte_needed(k));
}

void ChunkScheduler::finish_reading() {
  for (const StoreReader& reader : readers_) reader.store->finish(reader.reader);
  for (const auto& [k, tier] : tiers_) tier->release(kNoLimit);
}

void ChunkScheduler::archive(Archive& archive) {
  int64_t done = halt_.value_or(next_tick_);
  archive(done, closed_);
  if (!archive.restoring()) return;
  exhausted_ = closed_;
  frontier.tick = own_end_ = done;
  next_tick_ = deal_.first_own(done);
  release_before(first_tick_kept());
  if (closed_) finish_reading();
}

bool ChunkScheduler::close(const std::vector<Extent>& lengths) {
  if (closed_ || !is_past_end(has_ordered_results_ ? frontier.tick.load() : next_tick_, lengths))
    return false;
  exhausted_ = true;
  if (is_busy()) return false;
  finish_reading();
  for (const Drain& drain : segment_.drains) {
    if (deliveries_[drain.output] == Delivery::to_first && deal_.rank > 0) continue;
    const Output& output = graph_.outputs[drain.output];
    const Value& value = graph_.values[output.whole()];
    output.sink->end(bytes_of(value.dtype, lengths[value.length].count * value.frame_size));
  }
  return closed_ = true;
}

}  // namespace flowrun
