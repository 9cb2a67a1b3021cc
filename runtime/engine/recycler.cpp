#include "runtime/engine/recycler.hpp"

#include "runtime/base/text.hpp"

namespace flowrun {

Memory Recycler::take(Idle& idle, int64_t bytes, Memory (Accelerator::*allocate_new)(int64_t)) {
  constexpr int64_t kMostIdle = GiB;
  if (keepers_ == 0 || bytes == 0) return (*device_.*allocate_new)(bytes);
  std::unique_lock lock{mutex_};
  Idle::node_type found = idle.extract(bytes);
  for (int64_t freed = 0; !found && freed < bytes && !idle.empty(); idle.erase(idle.begin()))
    freed += idle.begin()->first;
  lock.unlock();
  Memory block = found ? std::move(found.mapped()) : (*device_.*allocate_new)(bytes);
  u8* data = block.get();
  return {data, [this, &idle, bytes, block = std::move(block)](u8*) mutable {
            const std::scoped_lock keeping{mutex_};
            int64_t total = bytes;
            for (const auto& kept : idle) total += kept.first;
            if (keepers_ > 0 && total <= kMostIdle) idle.emplace(bytes, std::move(block));
          }};
}

void Recycler::free_idle() {
  const std::scoped_lock lock{mutex_};
  on_device_.clear();
  pinned_.clear();
}

}  // namespace flowrun
