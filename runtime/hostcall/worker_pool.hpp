#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace flowrun::hostcall {

/// Threads that poll for work that can't wake them. They spin while there is some. When it dries
/// up, one keeps watch with lengthening naps and the others sleep until they are called for.
class WorkerPool {
 public:
  /// Marks its thread as having found work, and so as not polling.
  class Busy {
   public:
    explicit Busy(WorkerPool& pool) : pool_{pool} { --pool_.polling_; }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { ++pool_.polling_; }

   private:
    WorkerPool& pool_;
  };

  /// `poll` does one piece of work under a Busy and returns true, or finds none. It must not throw.
  WorkerPool(unsigned max_threads, std::function<bool()> poll);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { stop(); }

  /// Wakes or starts a thread unless one is polling already. Throws if not even one can start.
  void ensure_polling();
  void stop();

  [[nodiscard]] unsigned threads() const;

 private:
  void run();
  void sleep_if_spare();

  const unsigned max_threads_;
  const std::function<bool()> poll_;
  std::atomic<unsigned> polling_ = 0;
  std::atomic<bool> stopping_ = false;

  mutable std::mutex mutex_;
  std::condition_variable called_;
  std::vector<std::thread> threads_;
  unsigned sleepers_ = 0;
  unsigned calls_ = 0;  // sleepers that have been called and have yet to wake
};

}  // namespace flowrun::hostcall
