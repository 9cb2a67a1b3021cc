#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/io/endpoints.hpp"

namespace flowrun {

// One thread that polls a GPU's events, which is faster than the driver's callbacks and, unlike
// them, still answers after a fault.
class Completion {
 public:
  // The thread, once it is needed, keeps to these cores.
  explicit Completion(std::span<const int> cores = {}) : cores_{cores.begin(), cores.end()} {}

  // The event must have been recorded.
  void watch(Event& event, Done done);

 private:
  struct Watch {
    Event* event;
    Done done;
  };

  void poll(const std::stop_token& stop);

  std::vector<int> cores_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::vector<Watch> new_;
  std::jthread thread_;
};

}  // namespace flowrun
