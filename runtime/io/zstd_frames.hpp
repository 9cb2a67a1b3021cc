#pragma once

#include <deque>
#include <future>

#include "runtime/base/workers.hpp"
#include "runtime/io/file.hpp"

namespace flowrun {

// Decodes a file's Zstandard frames on several threads, for as long as they are small and state
// their sizes, as those that flowrun writes do.
class ZstdFrames {
 public:
  static constexpr int64_t kBytesPerThread = int64_t{6} << 20;
  static constexpr int64_t memory_for(int threads) { return (threads + 3) * kBytesPerThread; }

  // The file must outlive it.
  ZstdFrames(const File& file, int threads) : file_{file}, threads_{threads} {}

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
  std::deque<std::future<Piece>> decoding_;
  Piece given_;
  std::optional<BlockingWorkers> workers_;
};

}  // namespace flowrun
