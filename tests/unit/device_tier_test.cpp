#include "runtime/store/device_tier.hpp"

#include <gtest/gtest.h>

#include <array>

#include "runtime/device/device.hpp"

namespace flowrun {
namespace {

// A tier asks its GPU only to read bytes back, which these tests don't.
struct NoGpu final : Accelerator {
  int64_t free_memory() override { return 0; }
  Memory allocate(int64_t) override { return nullptr; }
  Memory allocate_pinned(int64_t) override { return nullptr; }
  std::vector<int> near_cores() const override { return {}; }
  std::unique_ptr<Lane> make_lane() override { return nullptr; }
  std::unique_ptr<Event> make_event(bool) override { return nullptr; }
  Kernel prepare(const Step&, int64_t, Tuning) override { return {}; }
};

class Tier : public testing::Test {
 protected:
  Tier() { tier_.place_in(gpu_, memory_.data()); }

  bool put(Range bytes) {
    const bool claimed = tier_.claim(bytes);
    if (claimed) tier_.publish(bytes);
    return claimed;
  }
  // Where the first run lies, or -1 if it is missing, and its size.
  std::pair<int64_t, int64_t> find(Range bytes) {
    const DeviceTier::Run run = tier_.find(bytes);
    return {run.data == nullptr ? -1 : run.data - memory_.data(), run.bytes};
  }
  static std::pair<int64_t, int64_t> run(int64_t at, int64_t bytes) { return {at, bytes}; }

  NoGpu gpu_;
  std::array<u8, 100> memory_{};
  DeviceTier tier_{100};
  DeviceTier::Cursor writer_ = tier_.add_cursor(0);
  DeviceTier::Cursor reader_ = tier_.add_cursor(0);
};

TEST_F(Tier, KeepsTheFirstBytesForAReaderThatWaits) {
  EXPECT_TRUE(put({0, 60}));
  tier_.advance(writer_, 60);
  EXPECT_FALSE(put({60, 120}));
  EXPECT_EQ(find({10, 120}), run(10, 50));
  EXPECT_EQ(find({60, 120}), run(-1, 60));
}

TEST_F(Tier, WrapsAroundBehindItsCursorsAndForgetsWhatItOverwrote) {
  put({0, 60});
  tier_.advance(reader_, 20);
  EXPECT_FALSE(put({60, 120})) << "the writer's first chunk is still in flight";
  tier_.advance(writer_, 60);
  EXPECT_TRUE(put({60, 120}));
  EXPECT_EQ(find({0, 120}), run(-1, 20));
  EXPECT_EQ(find({20, 120}), run(20, 80));
  EXPECT_EQ(find({100, 120}), run(0, 20));
}

TEST_F(Tier, HoldsOnlyWhatWasPublishedAndJoinsIt) {
  put({50, 70});
  put({0, 20});
  EXPECT_TRUE(tier_.claim({15, 55}));
  EXPECT_EQ(find({20, 70}), run(-1, 30));
  tier_.publish({15, 55});
  EXPECT_EQ(find({0, 90}), run(0, 70));
}

TEST_F(Tier, StartsEachRunEmptyAndTakesNothingWithoutMemory) {
  put({0, 60});
  tier_.place_in(gpu_, nullptr);
  EXPECT_EQ(find({0, 60}), run(-1, 60));
  EXPECT_FALSE(put({0, 60}));
}

}  // namespace
}  // namespace flowrun
