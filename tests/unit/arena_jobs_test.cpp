#include "runtime/base/arena_jobs.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "runtime/base/arena.hpp"

namespace flowrun {
namespace {

TEST(ArenaJobs, AnArenaOfOneThreadGetsNoOther) {
  tbb::task_arena{1}.execute([] {
    ArenaJobs<std::thread::id> jobs;
    for (int k = 0; k < 20; ++k) jobs.add([] { return std::this_thread::get_id(); });
    while (jobs.size() > 0) EXPECT_EQ(jobs.take_oldest(), std::this_thread::get_id());
  });
}

TEST(ArenaJobs, ResultsAndErrorsComeInOrder) {
  ArenaJobs<int> jobs;
  for (int k = 0; k < 200; ++k) jobs.add([k] { return k == 7 ? throw std::bad_alloc{} : k; });
  for (int k = 0; k < 200; ++k) {
    if (k == 7) {
      EXPECT_THROW(jobs.take_oldest(), std::bad_alloc);
    } else {
      EXPECT_EQ(jobs.take_oldest(), k);
    }
  }
}

TEST(SideBySide, ASmallArenaGetsNoOtherThread) {
  if (tbb::this_task_arena::max_concurrency() == 1) GTEST_SKIP() << "that is the whole machine";
  std::vector<std::thread::id> callers;
  tbb::task_arena{1}.execute(
      [&] { side_by_side(16, [&](int) { callers.push_back(std::this_thread::get_id()); }); });
  EXPECT_EQ(callers, std::vector{std::this_thread::get_id()});
}

}  // namespace
}  // namespace flowrun
