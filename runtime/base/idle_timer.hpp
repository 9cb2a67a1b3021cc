#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <thread>

namespace flowrun {

// Calls `act` once some time has passed since the last `restart`, and again until that returns
// true. It has a thread only meanwhile, and never acts while the process exits.
class IdleTimer {
 public:
  IdleTimer(std::chrono::duration<double> time, std::function<bool()> act)
      : time_{time}, act_{std::move(act)} {}

  void restart();

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop);

  std::chrono::duration<double> time_;
  std::function<bool()> act_;
  std::mutex mutex_;
  Clock::time_point restarted_;
  bool is_watching_ = false;
  std::jthread thread_;
};

}  // namespace flowrun
