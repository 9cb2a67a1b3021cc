#include "runtime/base/arena.hpp"

#include <tbb/enumerable_thread_specific.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>
#include <unistd.h>

#include <limits>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/base/cgroup.hpp"

namespace flowrun {
namespace {

const pid_t kFirstProcess = getpid();

// Whether this thread is in an arena that `with_own_workers` made.
thread_local bool has_own_workers = false;

// A thread that takes tasks in an arena for as long as this lives. TBB lets a waiting thread work,
// so it waits for a task that is never run.
class StandInWorker {
 public:
  explicit StandInWorker(tbb::task_arena& arena)
      : thread_{[this, &arena] {
          has_own_workers = true;
          arena.execute([this] { group_.wait(); });
        }} {}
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
  const std::shared_ptr<void> restore{nullptr, [before = std::exchange(has_own_workers, true)](
                                                   void*) { has_own_workers = before; }};
  arena.execute([&] {
    while (std::ssize(workers) + 1 < threads)
      workers.push_back(std::make_unique<StandInWorker>(arena));
    work();
  });
}

}  // namespace

int default_threads() {
  const int threads = tbb::this_task_arena::max_concurrency();
  return static_cast<int>(std::min<int64_t>(threads, cpu_quota().value_or(threads)));
}

void in_arena(std::optional<int> threads, const std::function<void()>& work) {
  if (!threads && default_threads() < tbb::this_task_arena::max_concurrency())
    threads = default_threads();
  if (getpid() != kFirstProcess && (threads || !has_own_workers))
    return with_own_workers(threads.value_or(tbb::this_task_arena::max_concurrency()), work);
  if (!threads) return work();
  std::optional<tbb::global_control> more_than_cores;
  if (*threads > tbb::info::default_concurrency())
    more_than_cores.emplace(tbb::global_control::max_allowed_parallelism, *threads);
  tbb::task_arena{*threads}.execute(work);
}

void without_workers(const std::function<void()>& work) {
  if (getpid() != kFirstProcess) return work();
  thread_local tbb::task_arena alone{1};
  alone.execute(work);
}

int most_side_by_side() {
  const auto allowed =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  const int threads = std::min(tbb::this_task_arena::max_concurrency(), static_cast<int>(allowed));
  return threads < tbb::info::default_concurrency() ? threads : std::numeric_limits<int>::max();
}

// A thread that waits within one call may be handed another. That could wait for what the call
// beneath it holds, so it is dropped.
void side_by_side(int count, const std::function<void(int)>& serve) {
  const int tasks = std::min(count, tbb::this_task_arena::max_concurrency());
  std::vector<std::jthread> threads;
  for (int k = tasks; k < std::min(count, most_side_by_side()); ++k) threads.emplace_back(serve, k);
  tbb::enumerable_thread_specific<bool> has_served{false};
  const auto serve_once = [&](int k) {
    if (!std::exchange(has_served.local(), true)) serve(k);
  };
  tbb::parallel_for(0, tasks, serve_once, tbb::simple_partitioner{});
}

}  // namespace flowrun
