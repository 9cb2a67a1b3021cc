#pragma once

#include <tbb/spin_mutex.h>

#include <stop_token>

#include "runtime/engine/chunk_scheduler.hpp"
#include "runtime/engine/failure.hpp"
#include "runtime/job/settings.hpp"

namespace flowrun {

// Lets chunks start across all the segments of a pass. A chunk that the limiter has let through
// holds a ticket here until its scheduler has a chunk for it. Seeing every segment at once, it also
// knows when all wait on each other, and then widens a store. A run owns one, and any thread may
// call it.
class Admission {
 public:
  struct Entry {
    ChunkScheduler* scheduler;
    ChunkScheduler::DeviceQueue* queue;
    std::function<void(Slot*)> answer;  // a ticket that had to wait; with no slot, it is void
    int tickets = 0;
  };

  // Ranks must cut chunks alike, so `latency` doesn't apply to them.
  Admission(const Graph& graph, Failure& failure, const Settings& settings)
      : graph_{graph}, failure_{failure}, latency_{settings.latency}, alone_{settings.ranks == 1} {}

  // In the last pass, segments that only fill stores are abandoned once the others have finished,
  // which `may_abandon` confirms.
  void begin_pass(std::vector<Entry> entries, std::function<bool()> may_abandon);

  // Hands in a ticket. If no slot comes back, the entry's `answer` gets it, now or later.
  Slot* request(const ChunkScheduler::DeviceQueue& queue);
  // Returns the queue's next chunk, if that can start at once.
  Slot* retire(ChunkScheduler& scheduler, ChunkScheduler::DeviceQueue& queue, Slot& slot);
  // Something outside has changed: data arrived, time passed or the run is stopping.
  void review();

  // From now on no data waits for its chunk to fill. Returns whether any chunk is in flight.
  bool hurry();

  // Calls `look` while no scheduler changes.
  void inspect(const std::function<void()>& look);
  // Returns false, without that call, if no pass is under way or the run is stopping.
  bool during_pass(const std::function<void()>& look);
  // The same, after holding chunks back until none is in flight.
  bool while_idle(const std::function<void()>& look, const std::stop_token& stop);

 private:
  using Lock = tbb::spin_mutex::scoped_lock;
  using Answers = std::vector<std::pair<std::function<void(Slot*)>, Slot*>>;

  Slot* settle(Lock& lock, const ChunkScheduler::DeviceQueue* asking, bool may_wait);
  void admit_waiting(Answers& answers, const ChunkScheduler::DeviceQueue* asking, Slot*& granted);
  bool is_stalled() const;
  bool widen_a_store() const;
  void abandon_if_done();

  const Graph& graph_;
  Failure& failure_;
  double latency_;
  bool alone_;
  tbb::spin_mutex mutex_;
  std::vector<Entry> entries_;
  std::function<bool()> may_abandon_;
  int held_depths_ = 0;  // segments behind fewer rings than this are paused
  std::vector<Extent> lengths_;
};

}  // namespace flowrun
