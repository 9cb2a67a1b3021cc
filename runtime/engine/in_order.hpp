#pragma once

#include <tbb/spin_mutex.h>

#include <map>

#include "runtime/engine/admission.hpp"
#include "runtime/engine/context.hpp"

namespace flowrun {

// Puts a segment's results in the order of their chunks, whichever device or rank made them. With
// several of those, a result that comes early is parked in memory of its own. If it kept its slot,
// the slowest device would set the pace for all.
class InOrder {
 public:
  InOrder(Context& context, Admission& admission, Gate& gate);

  bool parks() const { return gate_.has_turns() && (parking_ || gate_.is_dealt()); }
  // Whether turns end on a thread outside the graph.
  bool has_own_thread() const { return writer_.has_value(); }

  // Parks the slot's turn if that helps, tells other ranks of it, and shows it to the sinks.
  void prepare(Slot& slot);
  void preview(const Turn& turn);
  // Calls `release` once the turn no longer needs its slot, which may be at once.
  void add(Turn turn, std::function<void()> release);

 private:
  struct Waiting {
    Turn turn;
    std::function<void()> release;
  };

  void drain(Waiting first);
  void put(const Turn& turn);

  Context& context_;
  Admission& admission_;
  Gate& gate_;
  std::optional<StoreSpace> parking_;
  tbb::spin_mutex mutex_;
  std::map<int64_t, Waiting> waiting_;
  std::optional<BlockingWorkers> writer_;
};

}  // namespace flowrun
