#pragma once

#include <chrono>

#include "runtime/base/stop.hpp"

namespace flowrun {

// Returns once a GPU has done all that was enqueued in a Launch's stream.
void await_stream(void* stream);

// For a kernel that makes any number of launches. Those that a GPU was given can't be taken back,
// so it is given only as many as let the run stop soon. A brief kernel never waits.
class Pacer {
 public:
  explicit Pacer(void* stream) : stream_{stream} {}

  // Follows each launch, with a guess of its time on a GPU. Throws Cancelled if the run is
  // stopping.
  void launched(double seconds) {
    constexpr double kLaunchSeconds = 3e-6;
    constexpr std::chrono::duration<double> kBetweenWaits{0.1};
    throw_if_stopping();
    queued_ += seconds + kLaunchSeconds;
    if (stream_ == nullptr || queued_ < most_queued_) return;
    await_stream(stream_);
    const Clock::time_point before = std::exchange(since_, Clock::now());
    most_queued_ = std::exchange(queued_, 0) * (kBetweenWaits / (since_ - before));
  }

 private:
  using Clock = std::chrono::steady_clock;

  void* stream_;
  // Both in guessed seconds.
  double queued_ = 0;
  double most_queued_ = 0.04;
  Clock::time_point since_ = Clock::now();
};

}  // namespace flowrun
