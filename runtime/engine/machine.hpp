#pragma once

#include <map>
#include <mutex>
#include <set>

#include "runtime/base/idle_timer.hpp"
#include "runtime/device/budget.hpp"
#include "runtime/engine/caching_allocator.hpp"
#include "runtime/engine/kept_plans.hpp"

namespace flowrun {

// What jobs share, from any thread: the GPUs, which stay open so that later jobs start warm, the
// plans of recent small jobs, and a cap on the memory of all the jobs together.
class Machine {
 public:
  struct Share {
    Reservation device;
    Reservation host;
  };

  explicit Machine(const Platform& platform, Footprint caps = {kNoLimit, kNoLimit})
      : platform_{platform}, device_{caps.device}, host_{caps.host} {}

  const Platform& platform() const { return platform_; }
  int gpu_count() const;
  // Throws InputError if there is no such GPU.
  CachingAllocator& gpu(int ordinal);
  // Throws Error if that GPU is busy or too old, or if CUDA lacks a part or can't pin memory.
  void try_out(int ordinal);
  bool has_open_gpu() const { return has_open_gpu_; }
  KeptPlans& plans() { return plans_; }
  // While the result lives, jobs take over the GPU buffers of earlier ones.
  std::shared_ptr<void> recycle_memory();
  void always_recycle_memory() { ++keepers_; }
  void free_idle_memory();
  // After a job. If no other follows soon, the GPUs get back all that was kept for one.
  void expect_idleness();

  Footprint caps() const { return {device_.limit(), host_.limit()}; }
  Footprint room() const {
    return {device_.limit() - device_.held(), host_.limit() - host_.held()};
  }
  Footprint peak() const { return {device_.peak(), host_.peak()}; }
  std::optional<Share> try_reserve(Footprint bytes);
  Budget& host_memory() { return host_; }

 private:
  bool give_back();

  const Platform& platform_;
  Budget device_;
  Budget host_;
  std::mutex mutex_;
  std::atomic<int> keepers_ = 0;
  std::map<int, std::unique_ptr<CachingAllocator>> gpus_;
  std::set<int> tried_out_;
  std::atomic<bool> has_open_gpu_ = false;
  KeptPlans plans_;
  IdleTimer idle_{std::chrono::seconds{1}, [this] { return give_back(); }};
};

}  // namespace flowrun
