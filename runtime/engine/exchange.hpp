#pragma once

#include <deque>

#include "runtime/cluster/ranks.hpp"
#include "runtime/engine/admission.hpp"
#include "runtime/engine/context.hpp"
#include "runtime/plan/planner.hpp"

namespace flowrun {

// How ranks share one run. The chunks of each segment are dealt among them. Every rank keeps every
// store and host stage, and is sent what the others make for those, so all of them merge the same
// partials in the same order and agree on every length and offset.
class Exchange {
 public:
  // With `to_all`, every rank gets the job's results too.
  Exchange(Ranks& ranks, Context& context, Admission& admission,
           std::deque<ChunkScheduler>& schedulers, bool to_all);
  Exchange(const Exchange&) = delete;
  ~Exchange() { ranks_.listen({}); }

  // Which of a segment's ticks are this rank's.
  static Deal deal(const Ranks& ranks, const Graph& graph, const Segment& segment);

  // Opens the sinks, and sets the context's deliveries.
  void open_sinks(const Stopping& stopping);
  // Sends a result to the other ranks, and returns this one's copy.
  OrderedResult publish(OrderedResult result);
  // Says that this rank needs no more chunks from the others, and returns whether all have said so.
  bool all_satisfied();

 private:
  struct Message {
    Memory memory;
    int64_t bytes;
    int64_t common_bytes;

    int64_t bytes_for(int rank) const { return rank == 0 ? bytes : common_bytes; }
  };

  // Results of one stripe that haven't been sent yet.
  struct Held {
    std::map<int64_t, OrderedResult> results;
    int64_t ticks = 0;
    double since = now();
  };

  Delivery open(const Output& output, const Stopping& stopping);
  Message pack(const OrderedResult& result) const;
  void send(const Message& message);
  void hold(OrderedResult result, int64_t stripe);
  void send_overdue();
  void send_joined(const Held& held);
  void receive(int64_t bytes, const std::function<void(u8*)>& into);

  Ranks& ranks_;
  Context& context_;
  Admission& admission_;
  std::deque<ChunkScheduler>& schedulers_;
  bool to_all_;
  std::mutex mutex_;
  std::map<std::pair<int, int64_t>, Held> held_;  // by segment and stripe
  bool satisfied_ = false;
  std::atomic<int> others_satisfied_ = 0;
};

}  // namespace flowrun
