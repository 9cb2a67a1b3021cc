#include "tests/device/decode_rig.hpp"

#include <cstdio>
#include <cstdlib>

extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* begin, size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* begin, size_t bytes);
}

namespace flowrun {
namespace {

constexpr int64_t kGuardBytes = 1024;
constexpr u8 kGuard = 0xc3;

}  // namespace

DecodeRig::DecodeRig(Accelerator& device, int64_t largest_tile)
    : capacity_{1, largest_tile, 4},
      bytes_{round_up(5 * largest_tile + 8 * kGuardBytes, 256)},
      host_{device.allocate_pinned(bytes_ + capacity_.bytes())},
      device_{device.allocate(bytes_ + capacity_.bytes())},
      finished_{device.make_event(false)},
      lane_{device.make_lane()} {}

std::optional<DecodeRig::Data> DecodeRig::decode(CodecChain chain, ConstBytes stored,
                                                 int64_t tile_bytes, int skew) {
  return run(stored, tile_bytes, skew, [&](const TileTasks::Memory& memory) {
    return TileTasks::of(chain, stored, tile_bytes, memory);
  });
}

std::optional<DecodeRig::Data> DecodeRig::decode(decoders::Format format, ConstBytes stored,
                                                 int64_t bytes, int skew) {
  return run(stored, bytes, skew, [&](const TileTasks::Memory& memory) {
    TileTasks tasks{stored, static_cast<u32>(bytes), memory};
    tasks.decompress({nullptr, nullptr, 0, 0, format}, stored, 0, bytes);
    return tasks;
  });
}

std::optional<DecodeRig::Data> DecodeRig::run(ConstBytes stored, int64_t tile_bytes, int skew,
                                              const List& list) {
  // The stored bytes, two scratch buffers, and the result.
  std::vector<Range> buffers{{kGuardBytes + skew, kGuardBytes + skew + std::ssize(stored)}};
  for (int k = 0; k < 3; ++k) {
    const int64_t begin = round_up(buffers.back().end + kGuardBytes, 16);
    buffers.push_back({begin, begin + tile_bytes});
  }
  const int64_t used = round_up(buffers.back().end + kGuardBytes, 16);
  if (used > bytes_) throw std::length_error{"the tile is too large for the rig"};
  const auto for_each_guard = [&](const std::function<void(Range)>& action) {
    for (size_t k = 0; k <= buffers.size(); ++k)
      action({k == 0 ? 0 : buffers[k - 1].end, k == buffers.size() ? used : buffers[k].begin});
  };
  const auto mark_guards = [&](auto* mark) {
    if (mark == nullptr) return;
    for_each_guard([&](Range guard) {
      const int64_t begin = round_up(guard.begin, 8);
      mark(device_.get() + begin, round_down(guard.end, 8) - begin);
    });
  };
  const auto finish = [&] {
    lane_->record(*finished_);
    while (!finished_->done()) continue;
  };
  const auto at = [&](size_t buffer) { return device_.get() + buffers[buffer].begin; };

  std::optional<TileTasks> tasks = list({at(0), {at(1), at(2)}});
  if (!tasks) return std::nullopt;
  tasks->deliver(0, std::array{Leg{tile_bytes, 1, 1}}, 1, at(3));
  TaskBatch batch{{1, tile_bytes, capacity_.passes}, host_.get() + bytes_, device_.get() + bytes_};
  batch.start(1);
  batch.add(0, *tasks);

  u8* const host = host_.get();
  std::fill_n(host, used, kGuard);
  std::ranges::copy(stored, host + buffers[0].begin);
  lane_->copy(device_.get(), host, used);
  finish();
  mark_guards(__asan_poison_memory_region);
  batch.enqueue(*lane_);
  finish();
  mark_guards(__asan_unpoison_memory_region);
  lane_->copy(host, device_.get(), used);
  finish();
  for_each_guard([&](Range guard) {
    if (std::count(host + guard.begin, host + guard.end, kGuard) == guard.size()) return;
    std::fputs("a decoder wrote outside its buffers\n", stderr);
    std::abort();
  });
  if (batch.is_rejected(0)) return std::nullopt;
  return Data(host + buffers[3].begin, host + buffers[3].end);
}

}  // namespace flowrun
