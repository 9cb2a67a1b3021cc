#pragma once

#include <deque>
#include <mutex>

#include "runtime/engine/slot.hpp"

namespace flowrun {

// Staggers the bulky chunks on a GPU. Two that started together would end together, and leave it
// idle while both were copied.
class Baton {
 public:
  // If not, a later `release` returns the slot.
  bool try_take(Slot& slot) {
    const std::scoped_lock lock{mutex_};
    line_.push_back(&slot);
    return line_.size() == 1;
  }

  // Returns the slot that has it now, if any.
  Slot* release() {
    const std::scoped_lock lock{mutex_};
    line_.pop_front();
    return line_.empty() ? nullptr : line_.front();
  }

 private:
  std::mutex mutex_;
  std::deque<Slot*> line_;
};

}  // namespace flowrun
