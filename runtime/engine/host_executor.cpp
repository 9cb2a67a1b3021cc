#include "runtime/engine/host_executor.hpp"

#include <tbb/task_arena.h>

#include <cstring>

#include "runtime/base/parallel.hpp"
#include "runtime/plan/spread.hpp"

namespace flowrun {

HostExecutor::HostExecutor(Context& context, const Segment& segment, int first_row)
    : Executor{context, segment, first_row, allocate_host(segment.unlent_bytes()),
               allocate_host(segment.slots * segment.slot_host_bytes)},
      workspaces_(segment.slots) {
  for (size_t k = 0; k < kernels_.size(); ++k) {
    if (value_of(k).step && !kernels_[k])
      kernels_[k] = spread_kernel(context.graph, segment, segment.instances[k]);
  }
  load_residents([](Source& source, Range bytes, u8* to) {
    in_parallel(bytes.size(), 2 * MiB, [&](Range part) {
      source.read(bytes.begin + part.begin, {to + part.begin, to + part.end});
    });
  });
}

// A thread tries the same workspace first each time, which is then still in its core's cache.
void HostExecutor::claim_workspace(Slot& slot) {
  size_t k = static_cast<size_t>(tbb::this_task_arena::current_thread_index()) % workspaces_.size();
  while (workspaces_[k].claimed.exchange(true)) k = (k + 1) % workspaces_.size();
  slot.workspace = k;
  slot.device = device_memory(k);
}

void HostExecutor::release(Slot& slot) {
  slot.device = nullptr;
  workspaces_[slot.workspace].claimed = false;
}

void HostExecutor::point_buffers(Slot& slot) {
  if (slot.device == nullptr) claim_workspace(slot);
  Executor::point_buffers(slot);
}

void HostExecutor::read(Slot& slot, const Later& later) {
  for (size_t k = 0; k < segment_.instances.size(); ++k)
    fetch(slot, k, chunk_bytes(slot, k), later);
}

void HostExecutor::compute(Slot& slot, const Later&) {
  const double begin = now();
  if (segment_.status_offset >= 0)
    std::memset(slot.device + segment_.status_offset, 0, status_bytes());
  launch_steps(slot);
  collect_results(slot);
  note_work(slot, Stage::compute, begin);
}

void HostExecutor::copy_result(Slot& slot, size_t drain, const u8* from) {
  const Bytes to = slot.results[drain];
  const auto size = static_cast<size_t>(produced_bytes(slot, drain));
  if (is_large(std::ssize(to))) {
    copy_in_parallel(to.data(), {from, size});
  } else {
    std::memcpy(to.data(), from, size);
  }
}

}  // namespace flowrun
