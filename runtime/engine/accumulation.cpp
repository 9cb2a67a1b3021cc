#include "runtime/engine/accumulation.hpp"

namespace flowrun {

Accumulation::Accumulation(tbb::flow::graph& graph, Context& context, Executor& executor,
                           DeviceExecutor* gpu)
    : graph_{graph},
      context_{context},
      executor_{executor},
      gpu_{gpu},
      segment_{executor.layout()},
      tiles_(segment_.slots) {
  if (gpu == nullptr || segment_.rounds == 1) return;
  Accelerator& device = *gpu->gpu().device;
  for (Tile& tile : tiles_) {
    tile.other_lane = device.make_lane();
    for (std::unique_ptr<Event>& event : tile.other_marks) event = device.make_event(true);
  }
}

// What leads up to the step with rounds has that many frames for each one that the plan sees. What
// follows it has nothing to do before the last round.
void Accumulation::locate(Slot& slot) {
  const Tile& tile = tile_in(slot);
  segment_.infer(context_.graph, slot.ticks, slot.lengths, slot.ranges);
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Step* step = context_.graph.values[segment_.instances[k].value].step.get();
    Range& range = slot.ranges.instances[k];
    if (segment_.instances[k].each_round) {
      const int64_t begin = range.begin * segment_.rounds + tile.round * range.size();
      range = {begin, begin + range.size()};
    } else if (!is_last(tile) && (step == nullptr || step->rounds() == 1)) {
      range = {};
    }
  }
  if (!is_last(tile)) std::ranges::fill(slot.ranges.drains, Range{});
  executor_.point_buffers(slot);
  for (size_t k = 0; k < segment_.instances.size() && tile.round % 2 == 1; ++k) {
    slot.buffers[k].data += segment_.instances[k].odd_rounds.device;
    slot.host_buffers[k] += segment_.instances[k].odd_rounds.host;
  }
}

// A tile's first round waits for the tile before it to be half done, and a later round for the one
// before it, which ran on the slot's other lane.
void Accumulation::await_start(Slot& slot, const Later& later) {
  Tile& tile = tile_in(slot);
  if (tile.round > 0)
    return gpu_->gpu().completion->watch(*tile.other_marks[Slot::downloaded], later());
  tile.holds_stagger = true;
  stagger_.enter(later());
}

// The next round's panels are uploaded while this one's kernels run, so only the last is awaited.
// From halfway on, each tile's kernels fill the gaps between the other's.
void Accumulation::compute(Slot& slot, const Later& later) {
  Tile& tile = tile_in(slot);
  if (tile.round > 0) gpu_->meter(slot, tile.other_marks);
  gpu_->enqueue(slot);
  if (is_last(tile)) gpu_->await_results(slot, later);
  if (tile.round < (segment_.rounds - 1) / 2 || !std::exchange(tile.holds_stagger, false)) return;
  graph_.reserve_wait();
  gpu_->gpu().completion->watch(*slot.marks[Slot::computed],
                                [this](const std::exception_ptr& error) {
                                  if (error) context_.failure.set(error);
                                  stagger_.leave();
                                  graph_.release_wait();
                                });
}

bool Accumulation::next_round(Slot& slot) {
  Tile& tile = tile_in(slot);
  if (is_last(tile) || context_.failure.stopping()) {
    if (std::exchange(tile.holds_stagger, false)) stagger_.leave();  // it stopped before halfway
    tile.round = 0;
    return false;
  }
  ++tile.round;
  std::swap(slot.lane, tile.other_lane);
  std::swap(slot.marks, tile.other_marks);
  return true;
}

}  // namespace flowrun
