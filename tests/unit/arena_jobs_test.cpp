#include "runtime/base/arena_jobs.hpp"

#include <gtest/gtest.h>

#include <thread>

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

}  // namespace
}  // namespace flowrun
