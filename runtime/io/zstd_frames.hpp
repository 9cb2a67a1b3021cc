#pragma once

#include "runtime/base/arena_jobs.hpp"
#include "runtime/io/file.hpp"

namespace flowrun {

// How many pieces may be decoded at once, and by the threads of which arena.
struct Decoders {
  int threads = 1;
  std::shared_ptr<tbb::task_arena> arena{};
};

// Decodes a file's Zstandard frames on several threads, for as long as they are small and state
// their sizes, as those that flowrun writes do.
class ZstdFrames {
 public:
  static constexpr int64_t kBytesPerThread = int64_t{6} << 20;
  static constexpr int64_t memory_for(int threads) { return (threads + 3) * kBytesPerThread; }

  // The file must outlive it.
  ZstdFrames(const File& file, const Decoders& decoders)
      : file_{file}, threads_{decoders.threads}, decoding_{decoders.arena} {}

  // The next bytes, which last until the next call. After none, the rest of the file starts at
  // `position`. Throws InputError if a frame is damaged.
  ConstBytes next();
  int64_t position() const { return position_; }

 private:
  struct Piece {
    std::shared_ptr<u8[]> memory;
    ConstBytes bytes;
  };

  bool submit();

  const File& file_;
  int threads_;
  int64_t position_ = 0;
  Piece ahead_;  // the file's bytes from `position_`
  bool has_ended_ = false;
  ArenaJobs<Piece> decoding_;
  Piece given_;
};

}  // namespace flowrun
