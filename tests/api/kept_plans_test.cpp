#include <thread>

#include "runtime/engine/machine.hpp"
#include "tests/api/fixture.hpp"

namespace flowrun::test {
namespace {

constexpr size_t kCount = 10'007;

TEST_P(Api, APlanIsFoundAgainOnlyForArraysThatLieAlike) {
  Engine shared = engine();
  Job original = job("{op: expr, expr: 2*x}, {op: scan}");
  int found = 0;
  const auto count = [&](LogLevel, const std::string& text) {
    found += text.find("found the plan") != std::string::npos ? 1 : 0;
  };
  const auto check = [&](size_t first, const std::function<Array(const Floats&)>& place) {
    Floats x(kCount);
    x[first] = 1;
    Job copy = original.copy();
    shared.run(copy.read_from("x", place(x)).collect("y").on_log(LogLevel::debug, count));
    Floats expected(kCount);
    std::fill(expected.begin() + static_cast<int>(first), expected.end(), 2);
    EXPECT_EQ(values_of(copy.result("y")), expected);
  };
  const auto pageable = [](const Floats& x) { return Array::of(x); };
  check(0, pageable);
  for (size_t k = 1; k < 3; ++k) check(k, pageable);
  EXPECT_GE(std::exchange(found, 0), 1);
  for (size_t k = 3; k < 6; ++k) check(k, [](const Floats& x) { return placed(x, Space::device); });
  EXPECT_EQ(found, 2);
  for (size_t k = 6; k < 9; ++k) check(k, [](const Floats& x) { return placed(x, Space::host); });
  check(9, pageable);
}

TEST_P(Api, OnlyASmallJobRunsIfSmall) {
  const Floats x = ramp(kCount);
  Job small = job("{op: expr, expr: 2*x}");
  ASSERT_TRUE(engine().run_if_small(small.read_from("x", Array::of(x)).collect("y")));
  EXPECT_EQ(values_of(small.result("y")), ramp(kCount, 2));

  Job long_job = job("{op: stencil, weights: [1, 1, 1], steps: 1000000}");
  EXPECT_FALSE(engine().run_if_small(long_job.read_from("x", Array::of(x)).collect("y")));
  Job on_files = job("{op: expr, expr: 2*x}", "path: absent.npy");
  EXPECT_FALSE(engine().run_if_small(on_files.collect("y")));
  expect_failure<InputError>(on_files, "absent.npy");
}

TEST(Machine, GivesBackWhatItKeptOnceItIsIdle) {
  constexpr u8 kMark = 7;  // new memory of the test device has none
  Machine machine{test_platform()};
  machine.always_recycle_memory();
  const auto first_byte = [&] { return *machine.gpu(0).allocate(MiB); };
  *machine.gpu(0).allocate(MiB) = kMark;
  auto plan = std::make_unique<KeptPlan>();
  const std::weak_ptr<void> kept = plan->endpoints = std::make_shared<int>();
  machine.plans().keep(std::move(plan));
  EXPECT_EQ(first_byte(), kMark);

  machine.expect_idleness();
  while (!kept.expired()) std::this_thread::sleep_for(std::chrono::milliseconds{10});
  EXPECT_NE(first_byte(), kMark);
}

}  // namespace
}  // namespace flowrun::test
