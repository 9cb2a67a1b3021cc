#pragma once

#include <deque>
#include <map>

#include "runtime/engine/slot.hpp"

namespace flowrun {

// Which ticks are this rank's: stripes of them go to each rank in turn.
struct Deal {
  int rank = 0;
  int ranks = 1;
  int64_t stripe = 4 * kMaxElements;

  int64_t first_own(int64_t from) const {
    const int64_t skipped = (rank - from / stripe % ranks + ranks) % ranks;
    return skipped == 0 ? from : (from / stripe + skipped) * stripe;
  }
};

// Decides which ticks a segment's next chunk covers and when it may start: its data must have
// arrived, and the stores that it fills must have room. A run has one for each
// segment. Admission calls them, on any thread, under its one lock.
class ChunkScheduler {
 public:
  // The slots of one device that takes the segment's chunks, in a layout of its own. With no
  // layout, it takes the results that other ranks send.
  struct DeviceQueue {
    const Segment* layout;
    std::span<Slot> slots;
    std::vector<Slot*> free{};
    // Of each slot, kept here so that no other core's cache is asked.
    std::vector<int64_t> first_ticks{};
    int64_t busy_ticks = 0;
    int64_t done_ticks = 0;
    int64_t chunks = 0;
  };

  // Registers with the stores that the segment reads, which must happen before the first pass.
  ChunkScheduler(const Graph& graph, const Segment& segment, int number, Deal deal,
                 const std::vector<Delivery>& deliveries);

  DeviceQueue& add_queue(const Segment* layout, std::span<Slot> slots);

  // If the whole chunk has been awaited since before `overdue`, a shorter one will do.
  Slot* admit(DeviceQueue& queue, const std::vector<Extent>& lengths, double overdue);
  void retire(DeviceQueue& queue, Slot& slot);
  void receive(OrderedResult result);
  // Ends the sinks once the last chunk has retired. Returns whether that happened now.
  bool close(const std::vector<Extent>& lengths);
  void archive(Archive& archive);
  // For a checkpoint of several ranks: no chunk passes this tick, until none is given.
  void halt_at(std::optional<int64_t> tick) { halt_ = tick; }
  bool is_halting() const { return halt_.has_value(); }
  bool has_halted() const;
  int64_t own_end() const { return own_end_; }  // of this rank's latest chunk
  void abandon() { exhausted_ = true; }

  bool exhausted() const { return exhausted_; }  // safe without the lock
  bool closed() const { return closed_; }
  bool is_busy() const { return in_flight_ > 0 || frontier.moving; }
  const Deal& deal() const { return deal_; }
  bool is_dealt() const { return deal_.ranks > 1; }
  bool has_ordered_results() const { return has_ordered_results_; }
  // Whether this rank has passed a chunk whose result has yet to come from another, and the
  // reverse.
  bool awaits_others() const {
    return has_ordered_results_ && !exhausted_ && frontier.tick < own_end_;
  }
  bool is_awaited() const {
    return !exhausted_ && frontier.tick == next_tick_ && next_tick_ < heard_end_;
  }
  int64_t chunks() const { return sequence_; }
  int64_t done_ticks() const;
  const std::deque<DeviceQueue>& queues() const { return queues_; }
  const Segment& segment() const { return segment_; }

  // How far results have been put. InOrder moves it, without the lock.
  struct {
    std::atomic<int64_t> tick = 0;
    std::atomic<bool> moving = false;
  } frontier;

 private:
  struct StoreReader {
    int instance;
    Store* store;
    Store::Reader reader;
    bool follows;  // it reads in order, so it releases as it goes
  };

  Slot& occupy(DeviceQueue& queue);
  Slot* admit_received(DeviceQueue& queue, const std::vector<Extent>& lengths);
  bool has_its_share(const DeviceQueue& queue, const std::vector<Extent>& lengths) const;
  void finish_reading();
  int64_t first_tick_kept() const;
  void release_before(int64_t oldest);
  bool is_ready(Range ticks, const std::vector<Extent>& lengths);
  Range ready_part(Range whole, const std::vector<Extent>& lengths);
  bool is_past_end(int64_t tick, const std::vector<Extent>& lengths) const;

  const Graph& graph_;
  const Segment& segment_;
  int number_;
  Deal deal_;
  const std::vector<Delivery>& deliveries_;
  std::vector<StoreReader> readers_;
  std::vector<std::pair<int, const TierAccess*>> tiers_;  // with the instance that each follows
  bool always_ready_ = true;  // it reads no store, and its lengths were known from the start
  bool has_ordered_results_ = false;
  std::deque<DeviceQueue> queues_;
  int devices_ = 0;
  int64_t span_ = 0;  // the ticks that fill all the slots
  int in_flight_ = 0;
  std::map<int64_t, OrderedResult> received_;
  int64_t heard_end_ = 0;
  int64_t own_end_ = 0;
  std::optional<int64_t> halt_;
  ChunkRanges ranges_;
  int64_t next_tick_;
  int64_t sequence_ = 0;
  double waiting_since_ = 0;
  std::atomic<bool> exhausted_ = false;
  bool closed_ = false;
};

}  // namespace flowrun
