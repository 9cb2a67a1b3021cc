// Plans for a CPU of eight threads and a GPU that needn't exist.
#include "runtime/plan/planner.hpp"

#include <gtest/gtest.h>

#include "apps/lib/registry.hpp"
#include "runtime/job/jobs.hpp"

namespace flowrun {
namespace {

constexpr int kThreads = 8;
constexpr Footprint kAmple{64 * GiB, 64 * GiB};

// 2^28 samples of float32 go through `nodes`, and to nowhere.
struct Planned {
  explicit Planned(const std::string& nodes, std::map<std::string, std::string> settings = {},
                   const std::string& shape = "frames: 268435456")
      : source{
            fmt::format("nodes: [{{op: generate, {}, expr: uniform(), dtype: float32, name: x}}, "
                        "{}, {{op: write, path: /dev/null}}]",
                        shape, nodes),
            "job",
            {},
            {},
            std::move(settings)} {}

  JobSource source;
  Jobs jobs{source};
  Planner planner{jobs.front(), wire(jobs.front(), builtin_ops()), kThreads};
};

constexpr const char* kScale = "{op: expr, expr: 2*x}";
constexpr const char* kCentre =
    "{op: reduce, by: mean, name: m}, {op: expr, in: [x, m], expr: x-m}";

TEST(Planner, FusesElementwiseNodesIntoOneStep) {
  const Plan plan =
      Planned{"{op: expr, expr: 2*x}, {op: expr, expr: x+1}"}.planner.plan(Place::cpu, kAmple);
  ASSERT_EQ(plan.segments.size(), 1U);
  ASSERT_EQ(plan.segments[0].instances.size(), 1U);
  EXPECT_TRUE(plan.graph.values[plan.segments[0].instances[0].value].nodes.contains(1));
}

TEST(Planner, CutsASegmentWhereTheDeviceChanges) {
  const Plan plan =
      Planned{"{op: expr, expr: 2*x, device: cuda}, {op: expr, expr: x+1}"}.planner.plan(Place::cpu,
                                                                                         kAmple);
  std::vector<Place> places;
  places.reserve(plan.segments.size());
  for (const Segment& segment : plan.segments) places.push_back(segment.place);
  EXPECT_EQ(places, (std::vector{Place::cpu, Place::cuda, Place::cpu}));
  EXPECT_EQ(plan.passes(), 1);
}

TEST(Planner, TakesASecondPassForWhatNeedsAWholeReduction) {
  EXPECT_EQ(Planned{kCentre}.planner.plan(Place::cpu, kAmple).passes(), 2);
}

TEST(Planner, MultipliesAStreamByItsTransposeInOnePass) {
  Planned gram{
      "{op: transpose, name: t}, {op: matmul, in: [t, x]}", {}, "frames: 4194304, frame: [512]"};
  for (const Place place : {Place::cpu, Place::cuda}) {
    const Plan plan = gram.planner.plan(place, {2 * GiB, 2 * GiB});
    EXPECT_EQ(plan.passes(), 1);
    EXPECT_TRUE(plan.spilling.kept.empty());
  }
}

TEST(Planner, PrefersAGpuOnlyForWorkThatRepaysItsStart) {
  const std::string heavy = "{op: expr, expr: sin(x)*cos(x)*exp(x)}";
  const auto prefers_gpu = [&](const char* frames, bool is_open, const Speeds& speeds = kSpeeds) {
    const Estimate times = Planned{heavy, {}, frames}.planner.work().estimate(speeds, is_open);
    return times.cuda_seconds < times.cpu_seconds;
  };
  EXPECT_FALSE(prefers_gpu("frames: 1000", true));
  EXPECT_FALSE(prefers_gpu("frames: 20000000", false));
  EXPECT_TRUE(prefers_gpu("frames: 20000000", true));
  EXPECT_TRUE(prefers_gpu("frames: 100000000000", false));
  EXPECT_FALSE(prefers_gpu("frames: 100000000000", true, kSpeeds.scaled_to({1e11, 1e8})));
}

TEST(Planner, RefusesCapsWithAdviceThatWorks) {
  Planned fft{"{op: fft}", {}, "frames: 64, frame: [1048576]"};
  try {
    fft.planner.plan(Place::cpu, {kNoLimit, 4 * KiB});
    FAIL() << "it took the cap";
  } catch (const CapsTooSmall& refusal) {
    EXPECT_EQ(refusal.advised.device, 0);
    const Footprint advised{kNoLimit, refusal.advised.host};
    EXPECT_LE(fft.planner.plan(Place::cpu, advised).sizing.peak.host, advised.host);
    EXPECT_THROW(fft.planner.plan(Place::cpu, {kNoLimit, advised.host / 2 - 1}), CapsTooSmall);
  }
}

TEST(Sizing, SlotsStayWithinEveryCap) {
  Planned job{kCentre};
  for (int64_t cap = MiB; cap <= 4 * GiB; cap *= 4) {
    const Plan plan = job.planner.plan(Place::cuda, {cap, cap});
    std::vector<Footprint> passes(plan.passes());
    for (const Segment& segment : plan.segments) {
      if (segment.place == Place::cuda) passes[segment.level.pass].device += segment.device_bytes();
      passes[segment.level.pass].host += segment.host_bytes();
    }
    for (const Footprint pass : passes) {
      EXPECT_LE(pass.device, cap);
      EXPECT_LE(pass.host + plan.sizing.staging.bytes(), cap);
    }
  }
}

TEST(Sizing, FollowsChunkAndInFlight) {
  const Plan plan =
      Planned{kScale, {{"chunk", "1MiB"}, {"in_flight", "5"}}}.planner.plan(Place::cpu, kAmple);
  EXPECT_EQ(plan.segments[0].slots, 5);
  EXPECT_FALSE(plan.segments[0].was_shrunk);
  EXPECT_LE(plan.segments[0].instances[0].capacity, MiB / 4);
}

TEST(Sizing, GivesASmallJobOneSlot) {
  EXPECT_EQ(
      (Planned{kScale, {}, "frames: 100"}.planner.plan(Place::cuda, kAmple).segments[0].slots), 1);
}

TEST(Sizing, KeepsSeveralChunksInFlightUnderATightCap) {
  const Plan plan = Planned{kScale}.planner.plan(Place::cuda, {16 * MiB, kAmple.host});
  EXPECT_TRUE(plan.segments[0].was_shrunk);
  EXPECT_GE(plan.segments[0].slots, 2);
}

}  // namespace
}  // namespace flowrun
