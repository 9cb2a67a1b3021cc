#pragma once

#include <array>
#include <mutex>

#include "runtime/device/device.hpp"
#include "runtime/io/endpoints.hpp"
#include "runtime/plan/sizing.hpp"

namespace flowrun {

// Small pinned pieces, two for each thread. A piece is uploaded by the thread that filled it, while
// it is still in that core's cache.
class Staging {
 public:
  Staging(Accelerator& gpu, StagingPlan plan);

  int64_t piece_bytes() const { return piece_bytes_; }

  // Has `fill` write at most one piece, and enqueues its copy to `to`.
  void upload(Lane& lane, u8* to, int64_t bytes, const std::function<void(Bytes)>& fill);
  // The same where only `fill` can tell how many bytes there are, which it returns. It is given a
  // piece with its overhang.
  int64_t upload(Lane& lane, u8* to, const std::function<int64_t(Bytes)>& fill);
  // Shows `take` the given bytes of `from`, a piece at a time, with their offsets.
  void download(Lane& lane, const u8* from, Range bytes,
                const std::function<void(int64_t, ConstBytes)>& take);

 private:
  struct alignas(64) Station {
    std::mutex mutex;
    std::array<std::unique_ptr<Event>, StagingPlan::kPiecesPerThread> copied;
    size_t uploads = 0;
  };

  size_t lock_a_station();
  u8* piece_of(size_t station, size_t side) const {
    return memory_.get() + (station * StagingPlan::kPiecesPerThread + side) * pitch_;
  }

  int64_t piece_bytes_;
  int64_t pitch_;
  Memory memory_;
  std::vector<Station> stations_;
};

}  // namespace flowrun
