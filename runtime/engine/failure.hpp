#pragma once

#include <exception>
#include <mutex>

#include "runtime/base/stop.hpp"

namespace flowrun {

// A run's first error. After one, chunks still flow to their end but do no work, so that every
// transfer has finished before its buffers are freed.
class Failure {
 public:
  explicit Failure(const std::atomic<bool>* cancel) : flags_{.cancel = cancel} {}

  void set(const std::exception_ptr& error) {
    const std::scoped_lock lock{mutex_};
    if (error && !first_) first_ = error;
    flags_.failed = first_ != nullptr;
  }

  bool stopping() const { return flags_.raised(); }

  // Runs `work` unless the run is stopping, and keeps what it throws.
  template <class Work>
  void attempt(Work&& work) noexcept {
    if (stopping()) return;
    const StopScope scope{&flags_};
    try {
      work();
    } catch (...) {
      set(std::current_exception());
    }
  }

  void rethrow() {
    const std::scoped_lock lock{mutex_};
    if (first_) std::rethrow_exception(first_);
    if (stopping()) throw Cancelled{};
  }

 private:
  StopFlags flags_;
  std::mutex mutex_;
  std::exception_ptr first_;
};

}  // namespace flowrun
