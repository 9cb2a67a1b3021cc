// What the GPU's decoders are asked to do. The host reads a stored tile's framing and lists these
// (io/codecs/tile_tasks.hpp), so the kernels know nothing of Blosc, HDF5 or Zarr.
//
// Kernels read whole aligned words of 8 bytes, so every buffer must start and end on one.
#pragma once

#include "runtime/base/buffer.hpp"

namespace flowrun::decoders {

// The most bytes of a task, on either side. The sum of a few sizes then fits in 32 bits.
inline constexpr u32 kLargestTask = 65 << 20;

enum class Format : u8 {
  copy,     // the bytes are not compressed
  lz4,      // one block
  zstd,     // the blocks of one frame
  deflate,  // with no header or trailer
};

enum class Check : u8 { none, adler32, crc32, xxh64 };

// One compressed stream, which one warp decodes. It is rejected unless it ends with its last byte,
// fills `to` exactly, and matches its checksum.
struct Decompression {
  const u8* from;
  u8* to;
  u32 from_bytes;
  u32 to_bytes;
  Format format;
  Check check = Check::none;
  u32 checksum = 0;
  u32 largest_block = 0;  // that a zstd frame allows
  u32 tile = 0;           // whose flag it sets if it is rejected
};

// One pass over a tile, from one buffer to another. It can't fail.
struct Rearrangement {
  enum class Kind : u8 { none, byte_planes, bit_planes, differences, box };

  // One axis of a box. Strides are in bytes.
  struct Leg {
    u32 count;
    i32 from_stride;
    i64 to_stride;
  };
  static constexpr int kMostLegs = 7;

  Kind kind = Kind::none;
  u32 item_bytes = 0;    // for `differences` and `box`, a power of two that aligns every item
  u32 bytes = 0;         // that it writes
  u32 block_bytes = 0;   // each block has planes of its own
  u32 planar_bytes = 0;  // blocks from here on are only copied
  bool swapped = false;  // the differences are big-endian
  const u8* from = nullptr;
  u8* to = nullptr;
  u32 leg_count = 0;
  Leg legs[kMostLegs] = {};  // the innermost first
};

// One kernel's work. Every pointer is valid on the GPU.
struct Decompressions {
  Format format;  // tasks of other formats are left alone
  const Decompression* tasks;
  u32 count;
  u32* rejected;  // a flag for each tile
};

struct Rearrangements {
  const Rearrangement* tasks;
  u32 count;
  u32 warps_each;
};

}  // namespace flowrun::decoders
