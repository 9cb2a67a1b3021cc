#pragma once

#include <tbb/spin_mutex.h>

#include <map>

#include "runtime/engine/admission.hpp"
#include "runtime/engine/context.hpp"

namespace flowrun {

// Puts a segment's results in the order of their chunks, whichever device or rank made them. With
// several of those, a result that comes early is parked in memory of its own. If it kept its slot,
// the slowest device would set the pace for all. It lives for one pass. Any thread may add a
// result, and the one that adds the next in order also puts those that waited for it.
class InOrder {
 public:
  InOrder(Context& context, Admission& admission, ChunkScheduler& scheduler);

  bool parks() const {
    return scheduler_.has_ordered_results() && (parking_ || scheduler_.is_dealt());
  }
  // Whether results end on a thread outside the graph.
  bool has_own_thread() const { return writer_.has_value(); }

  // Parks the slot's result if that helps, tells other ranks of it, and shows it to the sinks.
  void prepare(Slot& slot);
  void preview(const OrderedResult& result);
  // Calls `release` once the result no longer needs its slot, which may be at once.
  void add(OrderedResult result, std::function<void()> release);

 private:
  struct Waiting {
    OrderedResult result;
    std::function<void()> release;
  };

  void drain(Waiting first);
  void put(const OrderedResult& result);

  Context& context_;
  Admission& admission_;
  ChunkScheduler& scheduler_;
  std::optional<StoreSpace> parking_;
  tbb::spin_mutex mutex_;
  std::map<int64_t, Waiting> waiting_;
  std::optional<BlockingWorkers> writer_;
};

}  // namespace flowrun
