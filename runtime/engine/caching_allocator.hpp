#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "runtime/base/recent.hpp"
#include "runtime/device/device.hpp"

namespace flowrun {

// A device that, while it has `keepers`, keeps the memory that is freed for the next job that asks
// for as much. Allocating and pinning take longer than all else in a small job. It never holds more
// than its jobs have held at once.
class CachingAllocator final : public Accelerator {
 public:
  CachingAllocator(std::unique_ptr<Accelerator> device, const std::atomic<int>& keepers)
      : device_{std::move(device)}, keepers_{keepers} {}

  Memory allocate(int64_t bytes) override {
    return take(on_device_, bytes, &Accelerator::allocate);
  }
  Memory allocate_pinned(int64_t bytes) override {
    return take(pinned_, bytes, &Accelerator::allocate_pinned);
  }
  ~CachingAllocator() override;
  void free_idle();
  int64_t recently_free_memory() {
    return free_.get([this] { return free_memory(); });
  }

  int64_t free_memory() override { return device_->free_memory(); }
  std::vector<int> near_cores() const override { return device_->near_cores(); }
  std::unique_ptr<Lane> make_lane() override { return device_->make_lane(); }
  std::unique_ptr<Event> make_event(bool timed) override { return device_->make_event(timed); }
  Kernel prepare(const Step& step, int64_t capacity, Tuning tuning) override {
    return device_->prepare(step, capacity, tuning);
  }

 private:
  struct Block {
    int64_t bytes;
    Memory memory;
  };
  using Idle = std::list<Block>;  // the oldest first, which is the first to go

  Memory take(Idle& idle, int64_t bytes, Memory (Accelerator::*allocate_new)(int64_t));

  std::unique_ptr<Accelerator> device_;
  const std::atomic<int>& keepers_;
  // A buffer that a user's function has kept may outlive the allocator.
  struct Guard {
    std::mutex mutex;
    bool is_closed = false;
  };
  std::shared_ptr<Guard> guard_ = std::make_shared<Guard>();
  Idle on_device_;
  Idle pinned_;
  RecentReading free_;
};

}  // namespace flowrun
