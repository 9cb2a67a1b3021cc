#pragma once

#include "runtime/base/buffer.hpp"

namespace flowrun {

// One axis of a copy between two arrays. Strides are in bytes.
struct Leg {
  i64 count;
  i64 from_stride;
  i64 to_stride;
};

// Copies `count` items of `bytes` each. Strides are in bytes, and may be negative.
void copy_items(u8* to, i64 to_stride, const u8* from, i64 from_stride, i64 count, i64 bytes);

}  // namespace flowrun
