#pragma once

#include <atomic>
#include <exception>
#include <flowrun/errors.hpp>
#include <mutex>

namespace flowrun {

// A run's first error. After one, chunks still flow to their end but do no work, so that every
// transfer has finished before its buffers are freed.
class Failure {
 public:
  explicit Failure(const std::atomic<bool>* cancel) : cancel_{cancel} {}

  void set(const std::exception_ptr& error) {
    const std::scoped_lock lock{mutex_};
    if (error && !first_) first_ = error;
    failed_ = first_ != nullptr;
  }

  bool stopping() const { return failed_ || (cancel_ != nullptr && *cancel_); }

  // Runs `work` unless the run is stopping, and keeps what it throws.
  template <class Work>
  void attempt(Work&& work) noexcept {
    if (stopping()) return;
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
  const std::atomic<bool>* cancel_;
  std::atomic<bool> failed_ = false;
  std::mutex mutex_;
  std::exception_ptr first_;
};

}  // namespace flowrun
