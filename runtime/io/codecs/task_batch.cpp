#include "runtime/io/codecs/task_batch.hpp"

#include <bit>

namespace flowrun {

using namespace decoders;

int64_t TaskBatch::Capacity::bytes() const {
  return tiles *
         static_cast<int64_t>(sizeof(u64) + passes * sizeof(Rearrangement) +
                              TileTasks::most_decompressions(tile_bytes) * sizeof(Decompression));
}

// The flags are given room that keeps the rest aligned.
TaskBatch::Lists TaskBatch::lists_in(u8* memory) const {
  auto* rearrangements = reinterpret_cast<Rearrangement*>(memory + tiles_ * sizeof(u64));
  return {reinterpret_cast<u32*>(memory), rearrangements,
          reinterpret_cast<Decompression*>(rearrangements + capacity_.passes * tiles_)};
}

void TaskBatch::start(int64_t tiles) {
  tiles_ = tiles;
  decompressions_ = formats_ = passes_ = 0;
}

void TaskBatch::add(int64_t tile, const TileTasks& tasks) {
  const Lists lists = lists_in(host_);
  lists.rejected[tile] = 0;
  for (int64_t pass = 0; pass < capacity_.passes; ++pass) {
    lists.rearrangements[pass * tiles_ + tile] =
        pass < std::ssize(tasks.rearrangements) ? tasks.rearrangements[pass] : Rearrangement{};
  }
  Decompression* to = lists.decompressions + decompressions_.fetch_add(tasks.decompressions.size());
  u32 formats = 0;
  for (Decompression task : tasks.decompressions) {
    task.tile = tile;
    formats |= 1U << static_cast<int>(task.format);
    *to++ = task;
  }
  formats_ |= formats;
  passes_ |= (u64{1} << tasks.rearrangements.size()) - 1;
}

void TaskBatch::enqueue(Lane& lane) {
  constexpr int64_t kBytesForAWarp = 8 << 10;
  const Lists lists = lists_in(device_);
  lane.copy(device_, host_,
            reinterpret_cast<u8*>(lists.decompressions + decompressions_) - device_);
  for (u32 left = formats_; left != 0; left &= left - 1) {
    lane.decode(Decompressions{static_cast<Format>(std::countr_zero(left)), lists.decompressions,
                               decompressions_, lists.rejected});
  }
  for (int pass = 0; pass < std::popcount(passes_.load()); ++pass) {
    lane.decode(Rearrangements{lists.rearrangements + pass * tiles_, static_cast<u32>(tiles_),
                               static_cast<u32>(ceil_div(capacity_.tile_bytes, kBytesForAWarp))});
  }
  lane.copy(host_, device_, tiles_ * int64_t{sizeof(u32)});
}

}  // namespace flowrun
