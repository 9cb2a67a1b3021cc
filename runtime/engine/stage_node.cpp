#include "runtime/engine/stage_node.hpp"

#include "runtime/device/profiled_range.hpp"

namespace flowrun {

StageNode::StageNode(flow::graph& graph, Failure& failure, flow::node_priority_t priority,
                     Spec spec)
    : failure_{failure}, spec_{std::move(spec)} {
  if (spec_.threads != nullptr) spec_.ends = Ends::anywhere;
  if (spec_.ends == Ends::at_once) {
    const auto body = [this](Slot* slot) {
      work_on(*slot);
      return slot;
    };
    immediate_.emplace(graph, spec_.concurrency, body, priority);
  } else {
    const auto body = [this](Slot* slot, Waiting::gateway_type&) { begin(*slot); };
    waiting_.emplace(graph, spec_.concurrency, body, priority);
  }
}

flow::receiver<Slot*>& StageNode::input() {
  if (immediate_) return *immediate_;
  return *waiting_;
}

flow::sender<Slot*>& StageNode::output() {
  if (immediate_) return *immediate_;
  return flow::output_port<0>(*waiting_);
}

void StageNode::work_on(Slot& slot) {
  const ProfiledRange range{spec_.name};
  spec_.work(slot, [this, &slot] { return part_of(slot); });
}

// The port spawns the next stage's task, which this thread takes first. The gateway queues it for
// whichever worker is free, and is the only way in for a thread outside the graph.
void StageNode::begin(Slot& slot) {
  slot.pending = 1;
  if (spec_.threads == nullptr) {
    work_on(slot);
  } else {
    spec_.threads->post([this, &slot, done = part_of(slot)] {
      work_on(slot);
      done(nullptr);
    });
  }
  if (slot.arrive()) flow::output_port<0>(*waiting_).try_put(&slot);
}

Done StageNode::part_of(Slot& slot) {
  if (immediate_) throw Error{"a stage that can't wait has tried to; this is a bug in flowrun"};
  ++slot.pending;
  if (spec_.ends == Ends::on_workers) {
    return [this, &slot](const std::exception_ptr& error) {
      if (error) failure_.set(error);
      if (slot.arrive()) flow::output_port<0>(*waiting_).try_put(&slot);
    };
  }
  waiting_->gateway().reserve_wait();
  return [this, &slot](const std::exception_ptr& error) {
    if (error) failure_.set(error);
    if (slot.arrive()) waiting_->gateway().try_put(&slot);
    waiting_->gateway().release_wait();
  };
}

}  // namespace flowrun
