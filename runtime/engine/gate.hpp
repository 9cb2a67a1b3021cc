#pragma once

#include "runtime/engine/slot.hpp"

namespace flowrun {

// Decides which ticks a segment's next chunk covers and when it may start: its data must have
// arrived, and the stores that it fills must have room. Admission calls it under one lock.
class Gate {
 public:
  // Registers with the stores that the segment reads, which must happen before the first pass.
  Gate(const Graph& graph, const Segment& segment);

  void start(std::span<Slot> slots);

  // If the whole chunk has been awaited since before `overdue`, a shorter one will do.
  Slot* admit(const std::vector<Extent>& lengths, double overdue);
  void retire(Slot& slot);
  // Ends the sinks once the last chunk has retired. Returns whether that happened now.
  bool close(const std::vector<Extent>& lengths);
  void archive(Archive& archive);
  void abandon() { exhausted_ = true; }

  bool exhausted() const { return exhausted_; }  // safe without the lock
  bool closed() const { return closed_; }
  size_t in_flight() const { return slots_.size() - free_.size(); }
  int64_t chunks() const { return sequence_; }
  int64_t next_tick() const { return next_tick_; }
  const Segment& segment() const { return segment_; }

 private:
  struct StoreReader {
    int instance;
    Store* store;
    Store::Reader reader;
    bool follows;  // it reads in order, so it releases as it goes
  };

  void release_before(int64_t oldest);
  bool is_ready(Range ticks, const std::vector<Extent>& lengths);
  Range ready_part(Range whole, const std::vector<Extent>& lengths);
  bool is_past_end(const std::vector<Extent>& lengths) const;

  const Graph& graph_;
  const Segment& segment_;
  std::vector<StoreReader> readers_;
  bool always_ready_ = true;  // it reads no store, and its lengths were known from the start
  std::span<Slot> slots_;
  std::vector<Slot*> free_;
  std::vector<int64_t>
      first_ticks_;  // of each slot, kept here so that no other core's cache is asked
  ChunkRanges ranges_;
  int64_t next_tick_ = 0;
  int64_t sequence_ = 0;
  double waiting_since_ = 0;
  std::atomic<bool> exhausted_ = false;
  bool closed_ = false;
};

}  // namespace flowrun
