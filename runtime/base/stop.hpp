// How work that takes long, deep inside a kernel, finds out that its run is stopping.
#pragma once

#include <atomic>
#include <flowrun/errors.hpp>
#include <utility>

namespace flowrun {

struct StopFlags {
  std::atomic<bool> failed = false;
  const std::atomic<bool>* cancel = nullptr;

  bool raised() const { return failed || (cancel != nullptr && *cancel); }
};

// While it lives, this thread works for the run that has these flags, or for none.
class StopScope {
 public:
  explicit StopScope(const StopFlags* flags) : outer_{std::exchange(current(), flags)} {}
  StopScope(const StopScope&) = delete;
  ~StopScope() { current() = outer_; }

  static const StopFlags*& current() {
    thread_local const StopFlags* flags = nullptr;
    return flags;
  }

 private:
  const StopFlags* outer_;
};

// A loop whose length the job decides calls this at least ten times a second.
inline void throw_if_stopping() {
  if (const StopFlags* flags = StopScope::current(); flags != nullptr && flags->raised())
    throw Cancelled{};
}

}  // namespace flowrun
