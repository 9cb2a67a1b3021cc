// A dispatched bin, as kernels see it. NVRTC compiles this file too, so it includes nothing and
// follows base/buffer.hpp.
#pragma once

namespace flowrun {

// An item's bytes start on a multiple of this, and zeros follow them up to the next.
constexpr i64 kItemAlignment = 16;

struct BatchEntry {
  i64 data;    // offsets: among the batch's bytes,
  i64 work;    // in the workspace,
  i64 result;  // and in the output frame
  i64 number;
  i32 size;
  i32 tags[3];  // the producer's own
};

// The start of a frame. The entries follow, and then the items' bytes.
struct Batch {
  i64 count;
  i64 part;  // which of the bin's dispatches this is

  const BatchEntry& operator[](i64 k) const {
    return reinterpret_cast<const BatchEntry*>(this + 1)[k];
  }
  i64 data_start() const {
    const i64 end = sizeof(Batch) + count * sizeof(BatchEntry);
    return (end + kItemAlignment - 1) / kItemAlignment * kItemAlignment;
  }
  const u8* data(const BatchEntry& entry) const {
    return reinterpret_cast<const u8*>(this) + data_start() + entry.data;
  }
};

}  // namespace flowrun
