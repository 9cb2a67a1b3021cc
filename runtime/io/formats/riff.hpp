// The chunks of a .wav file. They are walked here, because libsndfile doesn't tell where the
// samples lie, and reads a file that is truncated or longer than it says without a word.
#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun {

inline constexpr int64_t kNoRiffSize = 0xffffffff;

// What the chunks before the samples say.
struct RiffChunks {
  bool big_endian = false;
  std::string format{};
  int64_t file_bytes = 0;
  int64_t data_offset = 0;
  int64_t data_bytes = 0;

  Header::Length length(int64_t frame_bytes) const;
  // Whether only chunks and tags follow the samples.
  bool is_trailer(const BytesUpTo& rest) const;
};

RiffChunks read_riff_chunks(const NextBytes& next);

}  // namespace flowrun
