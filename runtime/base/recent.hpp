#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace flowrun {

// A reading, such as of free memory, that takes longer than a small job and changes little within
// 10 ms. Any thread may use it.
class RecentReading {
 public:
  template <class Read>
  std::int64_t get(Read read) {
    const Clock::time_point asked = Clock::now();
    if (asked < good_until_.load()) return value_;
    const std::int64_t fresh = value_ = read();
    good_until_ = asked + std::chrono::milliseconds{10};
    return fresh;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<std::int64_t> value_ = 0;
  std::atomic<Clock::time_point> good_until_{};
};

}  // namespace flowrun
