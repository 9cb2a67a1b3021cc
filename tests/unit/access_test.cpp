#include "runtime/expr/access.hpp"

#include <gtest/gtest.h>

#include <random>

namespace flowrun {
namespace {

Access random_access(std::mt19937& random, int64_t least_stride) {
  const auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution{low, high}(random);
  };
  Access access{{{0, between(0, 24)}}, between(60, 90)};
  for (int64_t axes = between(0, 2); axes > 0; --axes)
    access.axes.push_back({between(1, 6), between(least_stride, 12)});
  return access;
}

TEST(Access, ComposedViewGivesWhatTheTwoViewsGive) {
  std::mt19937 random{1};
  int composed = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const Access inner = random_access(random, -12).simplified();
    const Access outer = random_access(random, -6);
    const std::optional<Access> both = inner.through(outer);
    if (!both) continue;
    composed += inner.axes.size() > 1 ? 1 : 0;
    for (int64_t k = 0; k < 200; ++k) ASSERT_EQ(both->at(k), inner.at(outer.at(k))) << trial;
  }
  EXPECT_GT(composed, 200);
}

TEST(Access, ReachHoldsEveryElementThatIsRead) {
  std::mt19937 random{2};
  for (int trial = 0; trial < 2000; ++trial) {
    const Access access = random_access(random, -12);
    const Range out{trial % 50, trial % 50 + 1 + trial % 37};
    const Range needed = access.reach().needs(out);
    for (int64_t k = out.begin; k < out.end; ++k) {
      ASSERT_TRUE(access.at(k) >= needed.begin && access.at(k) < needed.end) << trial;
    }
  }
}

}  // namespace
}  // namespace flowrun
