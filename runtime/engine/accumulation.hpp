#pragma once

#include <tbb/flow_graph.h>

#include "runtime/engine/device_executor.hpp"
#include "runtime/engine/launch_stagger.hpp"

namespace flowrun {

// Takes a segment's large tiles through their rounds, which its executor sees as chunks of their
// own in one slot. On a GPU it also staggers them. A Pipeline owns it, and calls it for a slot from
// the stage that has that slot.
class Accumulation {
 public:
  // `gpu` is the same executor, if that is a GPU's.
  Accumulation(tbb::flow::graph& graph, Context& context, Executor& executor, DeviceExecutor* gpu);

  // In place of the executor's.
  void locate(Slot& slot);
  // Only on a GPU: a stage before `compute`, and that stage itself.
  void await_start(Slot& slot, const Later& later);
  void compute(Slot& slot, const Later& later);
  // Returns false if the tile is whole, or the run is stopping.
  bool next_round(Slot& slot);

 private:
  struct Tile {
    int64_t round = 0;
    bool holds_stagger = false;  // it has entered, and not yet left
    Slot::Marks other_marks;     // of the round before
    std::unique_ptr<Lane> other_lane;
  };

  Tile& tile_in(const Slot& slot) { return tiles_[&slot - executor_.slots().data()]; }
  bool is_last(const Tile& tile) const { return tile.round + 1 == segment_.rounds; }

  tbb::flow::graph& graph_;
  Context& context_;
  Executor& executor_;
  DeviceExecutor* gpu_;
  const Segment& segment_;
  std::vector<Tile> tiles_;
  LaunchStagger stagger_;
};

}  // namespace flowrun
