#include "runtime/engine/caching_allocator.hpp"

#include "runtime/base/text.hpp"

namespace flowrun {

CachingAllocator::~CachingAllocator() {
  const std::scoped_lock lock{guard_->mutex};
  guard_->is_closed = true;
}

Memory CachingAllocator::take(Idle& idle, int64_t bytes,
                              Memory (Accelerator::*allocate_new)(int64_t)) {
  constexpr int64_t kMostIdle = GiB;
  if (keepers_ == 0 || bytes == 0) return (*device_.*allocate_new)(bytes);
  std::unique_lock lock{guard_->mutex};
  Memory block;
  if (const auto found = std::ranges::find(idle, bytes, &Block::bytes); found != idle.end()) {
    block = std::move(found->memory);
    idle.erase(found);
  }
  for (int64_t freed = 0; !block && freed < bytes && !idle.empty(); idle.pop_front())
    freed += idle.front().bytes;
  lock.unlock();
  if (!block) block = (*device_.*allocate_new)(bytes);
  u8* data = block.get();
  return {data, [this, &idle, bytes, guard = guard_, block = std::move(block)](u8*) mutable {
            const std::scoped_lock keeping{guard->mutex};
            if (guard->is_closed || keepers_ == 0 || bytes > kMostIdle) return;
            idle.push_back({bytes, std::move(block)});
            int64_t total = 0;
            for (const Block& kept : idle) total += kept.bytes;
            for (; total > kMostIdle; idle.pop_front()) total -= idle.front().bytes;
          }};
}

void CachingAllocator::free_idle() {
  const std::scoped_lock lock{guard_->mutex};
  on_device_.clear();
  pinned_.clear();
}

}  // namespace flowrun
