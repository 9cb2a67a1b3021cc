#include "tests/unit/scheduling.hpp"

namespace flowrun {
namespace {

using Ticks = std::vector<std::pair<int64_t, int64_t>>;

class Scheduler : public Scheduling {
 protected:
  static constexpr double kNever = 0;
  static constexpr double kAlready = 1e300;

  Slot* admit(Device& device, double overdue = kNever) {
    return device.scheduler->admit(*device.queue, lengths(), overdue);
  }

  // The chunks that the device gets if it retires each at once.
  Ticks take_all(Device& device, double overdue = kNever) {
    Ticks taken;
    while (Slot* slot = admit(device, overdue)) {
      taken.emplace_back(slot->ticks.begin, slot->ticks.end);
      device.scheduler->retire(*device.queue, *slot);
    }
    return taken;
  }
};

TEST_F(Scheduler, CoversTheStreamOnceAndInOrder) {
  write(source_of(250));
  EXPECT_EQ(take_all(add_device()), (Ticks{{0, 100}, {100, 200}, {200, 300}}));
}

TEST_F(Scheduler, EndsTheSinkOnlyAfterTheLastChunkHasRetired) {
  write(source_of(50));
  Device& device = add_device();
  Slot* slot = admit(device);
  EXPECT_FALSE(device.scheduler->close(lengths()));
  EXPECT_FALSE(sink_->ended_at);
  device.scheduler->retire(*device.queue, *slot);
  EXPECT_TRUE(device.scheduler->close(lengths()));
  EXPECT_EQ(sink_->ended_at, 50);
}

TEST_F(Scheduler, WaitsForAWholeChunkOfAPipeUntilThatIsOverdue) {
  const auto [stream, store] = pipe();
  write(stream);
  Device& device = add_device();
  store->append(std::vector<u8>(130));
  EXPECT_EQ(take_all(device), (Ticks{{0, 100}}));
  EXPECT_EQ(take_all(device, kAlready), (Ticks{{100, 130}}));
  store->append(std::vector<u8>(80));
  EXPECT_EQ(take_all(device), (Ticks{{130, 200}}));
  store->close();
  EXPECT_EQ(take_all(device), (Ticks{{200, 300}}));
}

TEST_F(Scheduler, GivesARankOnlyItsStripes) {
  write(source_of(1000), {}, 2, {.rank = 1, .ranks = 2, .stripe = 200});
  EXPECT_EQ(take_all(add_device()), (Ticks{{200, 300}, {300, 400}, {600, 700}, {700, 800}}));
}

TEST_F(Scheduler, StartsADeviceThatMayBeSlowWithFewChunks) {
  write(source_of(100'000), {}, 8);
  Device& slow = add_device();
  Device& fast = add_device();
  int held = 0;
  while (held < 8 && admit(slow) != nullptr) ++held;
  EXPECT_EQ(held, 2);
  EXPECT_EQ(take_all(fast).size(), 998U);
}

TEST_F(Scheduler, PausesWhileTheRingThatItFillsIsFull) {
  const Stream in = source_of(8 * MiB);
  write(builder_.through_host(in, nullptr, {DType::uint8, {}, in.length}));
  Device& writer = add_device(0);
  add_device(1);
  Store& ring = *graph_.outputs[0].store;
  while (!ring.full()) ring.append(std::vector<u8>(kChunk));
  EXPECT_EQ(admit(writer), nullptr);
  ring.widen();
  EXPECT_NE(admit(writer), nullptr);
}

}  // namespace
}  // namespace flowrun
