#pragma once

#include <tbb/task_arena.h>

#include <atomic>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <utility>

namespace flowrun {

// The calling thread's arena, for other threads to hand work to.
inline std::shared_ptr<tbb::task_arena> this_arena() {
  return std::make_shared<tbb::task_arena>(tbb::task_arena::attach{});
}

// Work that is handed to an arena, and whose results are taken in
// order. One thread at a time may use it, a worker or not. Whoever waits does the work that nobody
// has begun, so it ends even if every worker is busy, or there is none.
template <class Result>
class ArenaJobs {
 public:
  explicit ArenaJobs(std::shared_ptr<tbb::task_arena> arena = this_arena())
      : arena_{std::move(arena)} {}

  size_t size() const { return jobs_.size(); }

  template <class Work>
  void add(Work work) {
    const auto job = jobs_.emplace_back(std::make_shared<Job>(std::move(work)));
    // TBB would start a thread to serve an arena that has room for none.
    if (arena_->max_concurrency() > 1) arena_->enqueue([job] { job->run_unless_begun(); });
  }

  Result take_oldest() {
    std::future<Result>& oldest = jobs_.front()->result;
    for (const std::shared_ptr<Job>& job : jobs_) {
      if (oldest.wait_for(std::chrono::seconds{0}) == std::future_status::ready) break;
      job->run_unless_begun();
      // With a thread for each, taking on a later one would only delay the oldest's result.
      if (std::cmp_greater(arena_->max_concurrency(), jobs_.size())) break;
    }
    std::future<Result> taken = std::move(oldest);
    jobs_.pop_front();
    return taken.get();
  }

 private:
  struct Job {
    explicit Job(std::function<Result()> given) : work{std::move(given)} {}

    // The arena may keep the job for long after, so it lets go of the work's data.
    void run_unless_begun() {
      if (begun.test_and_set()) return;
      std::promise<Result> own = std::move(promise);
      try {
        own.set_value(std::exchange(work, nullptr)());
      } catch (...) {
        own.set_exception(std::current_exception());
      }
    }

    std::function<Result()> work;
    std::promise<Result> promise;
    std::future<Result> result = promise.get_future();
    std::atomic_flag begun;
  };

  std::shared_ptr<tbb::task_arena> arena_;
  std::deque<std::shared_ptr<Job>> jobs_;
};

}  // namespace flowrun
