#include "runtime/engine/staging.hpp"

#include <tbb/task_arena.h>

#include <thread>

namespace flowrun {

Staging::Staging(Accelerator& gpu, StagingPlan plan)
    : piece_bytes_{plan.piece_bytes},
      memory_{gpu.allocate_pinned(plan.bytes())},
      stations_(plan.threads) {
  for (Station& station : stations_) {
    for (std::unique_ptr<Event>& event : station.copied) event = gpu.make_event(false);
  }
}

void Staging::upload(Lane& lane, u8* to, int64_t bytes, const std::function<void(Bytes)>& fill) {
  const size_t own =
      static_cast<size_t>(tbb::this_task_arena::current_thread_index()) % stations_.size();
  Station& station = stations_[own];
  const std::scoped_lock lock{station.mutex};
  const size_t turn = station.turn++ % station.copied.size();
  u8* piece = memory_.get() + (own * station.copied.size() + turn) * piece_bytes_;
  while (!station.copied[turn]->done()) std::this_thread::yield();
  fill({piece, static_cast<size_t>(bytes)});
  lane.copy(to, piece, bytes);
  lane.record(*station.copied[turn]);
}

}  // namespace flowrun
