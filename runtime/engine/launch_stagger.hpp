#pragma once

#include <deque>
#include <mutex>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// Lets one large tile at a time be in the first half of its launches on a GPU. Two that started
// together would end together, and leave the GPU idle while both were copied. Any thread may call
// it.
class LaunchStagger {
 public:
  // Calls `start` once all that entered earlier have left, which may be at once.
  void enter(const Done& start) {
    std::unique_lock lock{mutex_};
    line_.push_back(start);
    if (line_.size() > 1) return;
    lock.unlock();
    start(nullptr);
  }

  void leave() {
    std::unique_lock lock{mutex_};
    line_.pop_front();
    if (line_.empty()) return;
    const Done start = line_.front();
    lock.unlock();
    start(nullptr);
  }

 private:
  std::mutex mutex_;
  std::deque<Done> line_;
};

}  // namespace flowrun
