#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace flowrun {

// Returns false if it was cut short.
inline bool sleep_unless_stopped(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  return !std::condition_variable_any{}.wait_for(lock, stop, std::chrono::duration<double>{seconds},
                                                 [&] { return stop.stop_requested(); });
}

// Threads for calls that block, which TBB's workers must not make. Tasks start in order, must not
// throw, and all run before the destructor returns.
class BlockingWorkers {
 public:
  explicit BlockingWorkers(int count) {
    for (int k = 0; k < count; ++k) {
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    }
  }

  void post(std::function<void()> task) {
    const std::scoped_lock lock{mutex_};
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (posted_.wait(lock, stop, [&] { return !tasks_.empty(); })) {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;
};

}  // namespace flowrun
