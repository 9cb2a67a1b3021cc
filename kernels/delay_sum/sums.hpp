#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// A block gives `rows` sums for each trial. It has each channel's samples together, `pitch` of
// them.
struct DelayShape {
  // Channels are added in groups of so many, in a narrower type than the total.
  static constexpr int64_t kGroup = 32;
  // `rows` is a multiple of this, which fills whole vectors and warps.
  static constexpr int64_t kRowUnit = 256;

  int64_t trials;
  int64_t channels;
  int64_t rows;
  int64_t pitch;
  DType samples;  // of 8 or 16 bits, int64, or a float of 32 or 64
  DType sums;     // int32 or int64 for integers, and otherwise the same
};

// `blocks` has frames of [channels, pitch], and the result of [rows, trials]. `delays` is a table
// of int32 [trials, channels].
Stream summed_blocks(Builder& graph, const DelayShape& shape, const Stream& blocks,
                     const Stream& delays);

// Some of a block's trials.
void sum_on_cpu(const DelayShape& shape, const u8* block, const i32* delays, Range trials, u8* out);

}  // namespace flowrun
