#pragma once

#include <tbb/flow_graph.h>

#include "runtime/base/workers.hpp"
#include "runtime/engine/failure.hpp"
#include "runtime/engine/later.hpp"
#include "runtime/engine/slot.hpp"

namespace flowrun {

namespace flow = tbb::flow;

// A node of the flow graph that does one stage's work to each chunk, and passes the chunk along its
// edge when all of that work has ended. A Pipeline owns it.
//
// TBB's `lightweight` policy would not do. It runs a body under the lock of the edge before it, so
// only one chunk at a time could pass, and it would run bodies on a disk's or a GPU's thread.
class StageNode {
 public:
  // It must not throw.
  using Work = std::function<void(Slot&, const Later&)>;

  // Where the parts that the work leaves for later will end.
  enum class Ends : std::uint8_t {
    at_once,     // it leaves none, so TBB runs the next stage on the same thread
    on_workers,  // in other tasks of the graph
    anywhere,    // on any thread, such as the one that polls a GPU
  };

  struct Spec {
    const char* name;
    Ends ends;
    Work work;
    BlockingWorkers* threads = nullptr;  // that do the work in place of TBB's
    size_t concurrency = flow::unlimited;
  };

  StageNode(flow::graph& graph, Failure& failure, flow::node_priority_t priority, Spec spec);

  flow::receiver<Slot*>& input();
  flow::sender<Slot*>& output();

 private:
  using Immediate = flow::function_node<Slot*, Slot*>;
  using Waiting = flow::async_node<Slot*, Slot*, flow::queueing>;

  void work_on(Slot& slot);
  void begin(Slot& slot);
  Done part_of(Slot& slot);

  Failure& failure_;
  Spec spec_;
  std::optional<Immediate> immediate_;  // it is one or the other
  std::optional<Waiting> waiting_;
};

}  // namespace flowrun
