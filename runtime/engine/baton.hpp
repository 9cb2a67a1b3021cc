#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "runtime/engine/slot.hpp"

namespace flowrun {

// The right to run kernels on a GPU, among bulky chunks. Two that shared the GPU would end
// together, and leave it idle while both were copied. A chunk keeps it through all of its rounds.
class Baton {
 public:
  // If not, a later `release` returns the slot.
  bool try_take(Slot& slot) {
    const std::scoped_lock lock{mutex_};
    waiting_.push_back(&slot);
    return next() != nullptr;
  }

  // The holder's kernels have ended. Returns the slot that may launch now, if any.
  Slot* release(bool has_more_rounds) {
    const std::scoped_lock lock{mutex_};
    busy_ = false;
    if (!has_more_rounds) holder_ = nullptr;
    return next();
  }

 private:
  Slot* next() {
    const auto found = holder_ != nullptr ? std::ranges::find(waiting_, holder_) : waiting_.begin();
    if (busy_ || found == waiting_.end()) return nullptr;
    busy_ = true;
    holder_ = *found;
    waiting_.erase(found);
    return holder_;
  }

  std::mutex mutex_;
  std::vector<Slot*> waiting_;
  Slot* holder_ = nullptr;
  bool busy_ = false;
};

}  // namespace flowrun
