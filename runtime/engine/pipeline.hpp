#pragma once

#include <tbb/concurrent_queue.h>

#include <list>

#include "runtime/engine/accumulation.hpp"
#include "runtime/engine/device_decoding.hpp"
#include "runtime/engine/in_order.hpp"
#include "runtime/engine/stage_node.hpp"

namespace flowrun {

// The nodes and edges that carry one segment's chunks on one device. `run_pass` owns it.
//
//   limiter → admit → read → upload → compute → write → order → retire
//      ↑               ↑↑_______________|  a tile's next round    ||
//      |               |__________________________________________||  the next chunk
//      |___________________________________________________________|  or a free place
//
// A segment gets only the nodes that it needs: the CPU has no `upload`, and `order` is for sinks
// that need it. A GPU that decodes has a loop of `fetch` and `decode` after `read`. After a failure
// chunks still flow to the end, but the stages do nothing to them.
class Pipeline {
 public:
  // What the devices of one segment share.
  struct Shared {
    flow::graph& graph;
    Context& context;
    Admission& admission;
    ChunkScheduler& scheduler;
    InOrder& in_order;
  };

  Pipeline(const Shared& shared, Executor& cpu);
  Pipeline(const Shared& shared, DeviceExecutor& gpu);
  // These slots carry other ranks' results, which go straight to their order.
  Pipeline(const Shared& shared, std::span<Slot> slots);

  Admission::Entry entry();
  // Starts the flow.
  void offer_tickets();

 private:
  using Ends = StageNode::Ends;
  using Fork = flow::multifunction_node<Slot*, std::tuple<Slot*, Slot*>>;
  using Retire = flow::multifunction_node<Slot*, std::tuple<Slot*, int>>;

  // A part of a stage's work, which any thread may take.
  struct Piece {
    std::function<void()> work;
    Done done;
  };

  Pipeline(const Shared& shared, const Segment* layout, std::span<Slot> slots, bool is_urgent);

  // Each of these adds nodes behind those that are there.
  void append(flow::receiver<Slot*>& input, flow::sender<Slot*>& output);
  StageNode& add_stage(StageNode::Spec spec);
  void add_read(Executor& executor);
  void add_decode(DeviceExecutor& gpu);
  void add_upload(DeviceExecutor& gpu);
  void add_compute(Executor& executor, Ends ends, StageNode::Work work);
  void add_rounds();
  void add_write(Executor& executor);
  void add_order_and_retire();

  // Skips the work once the run is stopping, and keeps what it throws.
  template <class Work>
  StageNode::Work guarded(Work work);
  Ends ends_of_disk_work() const;
  void share_out(std::function<void()> work, const Later& later);
  void do_piece(const Piece& piece) const;
  void admit();
  Slot* lined_up(Slot* slot);
  void retire(Slot& slot, Retire::output_ports_type& ports);

  Shared shared_;
  const Segment& segment_;
  ChunkScheduler::DeviceQueue& queue_;
  flow::node_priority_t priority_;
  BlockingWorkers* feeders_ = nullptr;  // a GPU's own threads, if it has any

  flow::limiter_node<Slot*, int> limiter_;
  flow::async_node<Slot*, Slot*, flow::queueing> admit_;
  Retire retire_;
  std::list<StageNode> stages_;
  flow::receiver<Slot*>* first_ = nullptr;  // behind `admit`
  flow::receiver<Slot*>* read_ = nullptr;
  flow::sender<Slot*>* last_;

  std::optional<tbb::concurrent_queue<Slot*>> line_;
  std::optional<flow::function_node<Slot*, Slot*>> oldest_first_;
  std::optional<flow::function_node<Piece>> pieces_;
  std::optional<flow::sequencer_node<Slot*>> in_sequence_;
  std::optional<Fork> batches_;
  std::optional<DeviceDecoding> decoding_;
  std::optional<Fork> rounds_;
  std::optional<Accumulation> accumulation_;
  std::optional<BlockingWorkers> callers_;  // of the user's code, if it may block
};

}  // namespace flowrun
