#include "runtime/engine/machine.hpp"

#include <future>

#include "runtime/device/captures.hpp"

namespace flowrun {

int Machine::gpu_count() const {
  std::string absence;
  return platform_.count(absence);
}

CachingAllocator& Machine::gpu(int ordinal) {
  const std::scoped_lock lock{mutex_};
  std::unique_ptr<CachingAllocator>& gpu = gpus_[ordinal];
  if (gpu) return *gpu;
  std::string absence;
  const int count = platform_.count(absence);
  if (ordinal >= count) {
    throw InputError{fmt::format(
        "there is no device cuda:{}: {}", ordinal,
        count == 0 ? absence
                   : fmt::format("this machine has {} GPU{}", count, count == 1 ? "" : "s"))};
  }
  gpu = std::make_unique<CachingAllocator>(platform_.open(ordinal), keepers_);
  has_open_gpu_ = true;
  return *gpu;
}

// The compiler loads while the GPU starts.
void Machine::try_out(int ordinal) {
  if (const std::scoped_lock lock{mutex_}; tried_out_.contains(ordinal)) return;
  Accelerator& device = gpu(ordinal);
  auto kernels = std::async(std::launch::async, [&] { platform_.require_kernels(ordinal); });
  device.allocate_pinned(kPageBytes);
  kernels.get();
  const std::scoped_lock lock{mutex_};
  tried_out_.insert(ordinal);
}

std::shared_ptr<void> Machine::recycle_memory() {
  ++keepers_;
  return {nullptr, [this](void*) {
            --keepers_;
            free_idle_memory();
          }};
}

void Machine::free_idle_memory() {
  const std::scoped_lock lock{mutex_};
  for (const auto& entry : gpus_) {
    if (entry.second) entry.second->free_idle();
  }
}

void Machine::expect_idleness() {
  if (has_open_gpu_) idle_.restart();
}

// Freeing waits for the GPU's kernels, so it would hold up a job that is running.
bool Machine::give_back() {
  if (room() != caps()) return false;
  keep_clear_of_captures();
  free_idle_memory();
  plans_.clear();
  return true;
}

std::optional<Machine::Share> Machine::try_reserve(Footprint bytes) {
  std::optional<Reservation> device = device_.try_reserve(bytes.device);
  std::optional<Reservation> host = device ? host_.try_reserve(bytes.host) : std::nullopt;
  if (!host) return std::nullopt;
  return Share{*std::move(device), *std::move(host)};
}

}  // namespace flowrun
