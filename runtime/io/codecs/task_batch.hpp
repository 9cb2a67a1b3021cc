#pragma once

#include <atomic>

#include "runtime/device/device.hpp"
#include "runtime/io/codecs/tile_tasks.hpp"

namespace flowrun {

// The tasks of the tiles that a GPU decodes at once. They are gathered in pinned memory, cross the
// bus in one copy, and run as a kernel for each format and for each pass.
class TaskBatch {
 public:
  // The most that it takes.
  struct Capacity {
    int64_t tiles;
    int64_t tile_bytes;
    int64_t passes;  // of rearranging

    int64_t bytes() const;
  };

  // Both have `capacity.bytes()`, and outlast it.
  TaskBatch(Capacity capacity, u8* host, u8* device)
      : capacity_{capacity}, host_{host}, device_{device} {}

  // Empties it. Each tile below this number must then be added once, by any thread.
  void start(int64_t tiles);
  void add(int64_t tile, const TileTasks& tasks);
  // Once the lane has done this, `is_rejected` may be asked.
  void enqueue(Lane& lane);
  bool is_rejected(int64_t tile) const { return lists_in(host_).rejected[tile] != 0; }

 private:
  struct Lists {
    u32* rejected;
    decoders::Rearrangement* rearrangements;  // for each pass, one for each tile
    decoders::Decompression* decompressions;
  };

  Lists lists_in(u8* memory) const;

  Capacity capacity_;
  u8* host_;
  u8* device_;
  int64_t tiles_ = 0;
  std::atomic<u32> decompressions_ = 0;
  std::atomic<u32> formats_ = 0;  // a bit for each that is used
  std::atomic<u64> passes_ = 0;   // likewise
};

}  // namespace flowrun
