#pragma once

#include "runtime/base/buffer.hpp"

namespace flowrun {

// Sizes and pitches are in bytes.
struct SwapBlock {
  const u8* from;
  i64 from_pitch;
  u8* to;
  i64 to_pitch;
  i64 rows;
  i64 columns;
  i64 item;
};

// The item in row r and column c goes to row c and column r.
void swap_rows_and_columns(const SwapBlock& block);

}  // namespace flowrun
