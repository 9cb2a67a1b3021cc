#include "runtime/base/arena.hpp"

#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>
#include <unistd.h>

#include <memory>
#include <thread>
#include <vector>

namespace flowrun {
namespace {

const pid_t kFirstProcess = getpid();

// A thread that takes tasks in an arena for as long as this lives. TBB lets a waiting thread work,
// so it waits for a task that is never run.
class StandInWorker {
 public:
  explicit StandInWorker(tbb::task_arena& arena)
      : thread_{[this, &arena] { arena.execute([this] { group_.wait(); }); }} {}
  ~StandInWorker() { never_ = {}; }

 private:
  tbb::task_group group_;
  tbb::task_handle never_ = group_.defer([] {});
  std::jthread thread_;
};

// A fork leaves TBB counting on workers that the child doesn't have, and it starts no others.
void with_own_workers(int threads, const std::function<void()>& work) {
  tbb::task_arena arena{threads, static_cast<unsigned>(threads)};
  std::vector<std::unique_ptr<StandInWorker>> workers;
  arena.execute([&] {
    while (std::ssize(workers) + 1 < threads)
      workers.push_back(std::make_unique<StandInWorker>(arena));
    work();
  });
}

}  // namespace

void in_arena(std::optional<int> threads, const std::function<void()>& work) {
  if (getpid() != kFirstProcess)
    return with_own_workers(threads.value_or(tbb::this_task_arena::max_concurrency()), work);
  if (!threads) return work();
  std::optional<tbb::global_control> more_than_cores;
  if (*threads > tbb::info::default_concurrency())
    more_than_cores.emplace(tbb::global_control::max_allowed_parallelism, *threads);
  tbb::task_arena{*threads}.execute(work);
}

}  // namespace flowrun
