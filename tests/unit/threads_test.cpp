// The classes that threads share, without oneTBB, so that ThreadSanitizer can follow them.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <latch>
#include <numeric>

#include "runtime/base/text.hpp"
#include "runtime/engine/completion.hpp"
#include "runtime/engine/failure.hpp"
#include "runtime/io/disk.hpp"
#include "runtime/store/host_stage.hpp"

namespace flowrun {
namespace {

constexpr int64_t kChunk = 150'001;
constexpr int64_t kChunks = 40;

std::vector<u8> chunk_of(int64_t k) {
  std::vector<u8> bytes(kChunk);
  std::iota(bytes.begin(), bytes.end(), static_cast<u8>(k));
  return bytes;
}

TEST(Threads, ReadersOfARingGetEveryByteInMemoryOrNot) {
  const auto store = std::make_shared<Store>();
  store->place_in({std::make_shared<Budget>(300 * KiB), std::filesystem::temp_directory_path()});
  const std::array readers{store->add_reader(), store->add_reader()};
  std::vector<std::jthread> threads;
  for (const Store::Reader reader : readers) {
    store->start(reader, 3 * kChunk);
    threads.emplace_back([&, reader] {
      std::vector<u8> bytes(kChunk);
      for (int64_t k = 0; k < kChunks; ++k) {
        while (store->extent().count < (k + 1) * kChunk) std::this_thread::yield();
        store->read(k * kChunk, bytes);
        store->release(reader, (k + 1) * kChunk);
        EXPECT_TRUE(bytes == chunk_of(k)) << k;
      }
    });
  }
  const std::shared_ptr<Sink> sink = sink_into(store, nullptr);
  for (int64_t k = 0; k < kChunks; k += 2) {
    store->await_room({});
    std::jthread ahead{
        [&] { sink->roles().previewer->preview((k + 1) * kChunk, chunk_of(k + 1)); }};
    sink->put(k * kChunk, chunk_of(k));
    ahead.join();
    sink->put((k + 1) * kChunk, chunk_of(k + 1));
  }
  sink->end(kChunks * kChunk);
}

TEST(Threads, DiskEndsAGroupOnceWithItsFirstError) {
  const auto file = std::make_shared<DiskFile>(DiskFile{File::open("/proc/self/exe", O_RDONLY)});
  std::vector<u8> bytes(64);
  std::latch ended{1};
  std::exception_ptr failure;
  Disk disk{false};
  {
    const auto group = std::make_shared<DoneGroup>([&](const std::exception_ptr& error) {
      failure = error;
      ended.count_down();
    });
    for (size_t k = 0; k < 63; ++k)
      disk.transfer(Disk::Direction::read, file, k, Bytes{bytes}.subspan(k, 1), group);
    disk.transfer(Disk::Direction::read, file, 1000 * GiB, Bytes{bytes}.last(1), group);
  }
  ended.wait();
  EXPECT_EQ(std::string(bytes.begin() + 1, bytes.begin() + 4), "ELF");
  EXPECT_THROW(std::rethrow_exception(failure), IoError);
}

struct CountdownEvent final : Event {
  bool done() override {
    if (polls < 0) throw DeviceError{"fault"};
    return polls-- == 0;
  }
  double seconds_since(const Event&) const override { return 0; }
  int polls = 0;
};

TEST(Threads, CompletionAnswersEveryEventEvenAfterAFault) {
  constexpr int kEvents = 64;
  std::array<CountdownEvent, kEvents> events;
  std::latch answered{kEvents};
  Failure failure{nullptr};
  Completion completion;
  BlockingWorkers watchers{4};
  for (int k = 0; k < kEvents; ++k) {
    events[k].polls = k % 5 - 1;
    watchers.post([&, k] {
      completion.watch(events[k], [&](const std::exception_ptr& error) {
        failure.set(error);
        answered.count_down();
      });
    });
  }
  answered.wait();
  EXPECT_THROW(failure.rethrow(), DeviceError);
}

TEST(Threads, BudgetIsNeverExceeded) {
  Budget budget{1000};
  {
    BlockingWorkers workers{4};
    for (int k = 0; k < 2000; ++k) workers.post([&] { const auto held = budget.try_reserve(400); });
  }
  EXPECT_LE(budget.peak(), 800);
  EXPECT_EQ(budget.held(), 0);
}

}  // namespace
}  // namespace flowrun
