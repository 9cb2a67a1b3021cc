// Admission and InOrder, also on several threads, which ThreadSanitizer follows.
#include <latch>
#include <random>

#include "runtime/engine/launch_stagger.hpp"
#include "tests/unit/scheduling.hpp"

namespace flowrun {
namespace {

class Admitting : public Scheduling {
 protected:
  // The answers to tickets that had to wait go to `answers_`.
  void begin_pass() {
    std::vector<Admission::Entry> entries;
    for (Device& device : devices_) {
      entries.push_back(
          {device.scheduler, device.queue, [this](Slot* slot) { answers_.push_back(slot); }});
    }
    admission_.begin_pass(std::move(entries), nullptr);
  }

  std::vector<Slot*> answers_;
};

TEST_F(Admitting, HoldsATicketUntilItsDataHasArrived) {
  const auto [stream, store] = pipe();
  write(stream);
  Device& device = add_device();
  begin_pass();
  EXPECT_EQ(admission_.request(*device.queue), nullptr);
  EXPECT_TRUE(answers_.empty());
  store->append(std::vector<u8>(kChunk));
  admission_.review();
  ASSERT_EQ(answers_.size(), 1U);
  EXPECT_EQ(answers_[0]->ticks.end, kChunk);
}

TEST_F(Admitting, VoidsTheTicketsThatWaitWhenTheRunFails) {
  write(pipe().first);
  Device& device = add_device();
  begin_pass();
  admission_.request(*device.queue);
  admission_.request(*device.queue);
  failure_.set(std::make_exception_ptr(Error{"a stage failed"}));
  admission_.review();
  EXPECT_EQ(answers_, (std::vector<Slot*>{nullptr, nullptr}));
  EXPECT_FALSE(sink_->ended_at);
}

TEST_F(Admitting, HandsARetiringChunksPlaceToTheNext) {
  write(source_of(2 * kChunk));
  Device& device = add_device();
  begin_pass();
  Slot* first = admission_.request(*device.queue);
  Slot* second = admission_.retire(*device.scheduler, *device.queue, *first);
  ASSERT_NE(second, nullptr);
  EXPECT_EQ(second->ticks.begin, kChunk);
  EXPECT_EQ(admission_.retire(*device.scheduler, *device.queue, *second), nullptr);
  EXPECT_EQ(sink_->ended_at, 2 * kChunk);
}

TEST_F(Admitting, WidensAFullRingWhenEverySegmentWaits) {
  const Stream in = source_of(8 * MiB);
  write(builder_.through_host(in, nullptr, {DType::uint8, {}, in.length}));
  Device& writer = add_device(0);
  Store& ring = *graph_.outputs[0].store;
  ring.start(ring.add_reader(), kChunk);  // as one that waits for a branch with more lag
  while (!ring.full()) ring.append(std::vector<u8>(kChunk));
  begin_pass();
  EXPECT_NE(admission_.request(*writer.queue), nullptr);
  EXPECT_FALSE(ring.full());
}

class Ordering : public Admitting {
 protected:
  // Each slot has a thread, which takes chunk after chunk and dawdles at random.
  void copy_on_threads() {
    begin_pass();
    InOrder in_order{context_, admission_, schedulers_[0]};
    std::vector<std::pair<Device*, Slot*>> starts;
    for (Device& device : devices_) {
      for (size_t k = 0; k < device.slots.size(); ++k)
        starts.emplace_back(&device, admission_.request(*device.queue));
    }
    std::vector<std::jthread> threads;
    threads.reserve(starts.size());
    for (const auto& start : starts) {
      threads.emplace_back([&, start, seed = threads.size()] {
        std::minstd_rand random{static_cast<unsigned>(seed + 1)};
        for (auto [device, slot] = start; slot != nullptr;) {
          if (random() % 4 == 0) std::this_thread::yield();
          const auto released = std::make_shared<std::latch>(1);
          in_order.add(result_of(*slot), [released] { released->count_down(); });
          released->wait();
          slot = admission_.retire(*device->scheduler, *device->queue, *slot);
        }
      });
    }
  }
};

TEST_F(Ordering, AnEarlyResultKeepsItsSlotUntilThoseBeforeItArePut) {
  write(source_of(3 * kChunk), Sink::Order::in_order, 3);
  Device& device = add_device();
  begin_pass();
  InOrder in_order{context_, admission_, *device.scheduler};
  const std::array slots{admission_.request(*device.queue), admission_.request(*device.queue),
                         admission_.request(*device.queue)};
  std::vector<int> released;
  const auto add = [&](int k) {
    in_order.add(result_of(*slots[k]), [&, k] { released.push_back(k); });
  };
  add(2);
  add(1);
  EXPECT_TRUE(released.empty());
  EXPECT_TRUE(sink_->bytes.empty());
  add(0);
  EXPECT_EQ(released, (std::vector{0, 1, 2}));
  EXPECT_EQ(sink_->bytes, data_);
}

TEST_F(Ordering, WithSeveralDevicesAnEarlyResultIsParkedAndFreesItsSlot) {
  write(source_of(2 * kChunk), Sink::Order::in_order);
  segments_[0].gpus = 2;
  Device& slow = add_device();
  Device& fast = add_device();
  begin_pass();
  InOrder in_order{context_, admission_, schedulers_[0]};
  Slot& first = *admission_.request(*slow.queue);
  Slot& second = *admission_.request(*fast.queue);
  second.ordered = result_of(second);
  in_order.prepare(second);
  bool is_free = false;
  in_order.add(std::move(second.ordered), [&] { is_free = true; });
  EXPECT_TRUE(is_free);
  const std::vector<u8> whole = data_;
  std::fill(data_.begin() + kChunk, data_.end(), 0);  // as the slot's next chunk would
  in_order.add(result_of(first), [] {});
  EXPECT_EQ(sink_->bytes, whole);
}

TEST_F(Ordering, ThreadsPutEveryByteOnceAndInOrder) {
  write(source_of(2000 * kChunk + 7), Sink::Order::in_order, 4);
  add_device();
  copy_on_threads();
  EXPECT_EQ(sink_->bytes, data_);
  EXPECT_EQ(sink_->ended_at, std::ssize(data_));
}

TEST_F(Ordering, SoTheyDoForASinkWithItsOwnThread) {
  write(source_of(500 * kChunk), Sink::Order::own_thread, 3);
  add_device();
  copy_on_threads();
  EXPECT_EQ(sink_->bytes, data_);
  EXPECT_EQ(sink_->ended_at, std::ssize(data_));
}

TEST(LaunchStagger, StartsOneAtATimeInTheOrderOfEntry) {
  LaunchStagger stagger;
  std::vector<int> started;
  for (const int k : {0, 1, 2})
    stagger.enter([&, k](const std::exception_ptr&) { started.push_back(k); });
  EXPECT_EQ(started, std::vector{0});
  stagger.leave();
  EXPECT_EQ(started, (std::vector{0, 1}));
  stagger.leave();
  stagger.leave();
  EXPECT_EQ(started, (std::vector{0, 1, 2}));
}

}  // namespace
}  // namespace flowrun
