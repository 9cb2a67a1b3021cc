// What the table of codecs is made of. Only this folder includes it.
#pragma once

#include <cstring>
#include <flowrun/errors.hpp>

#include "runtime/base/strided_copy.hpp"
#include "runtime/io/codecs/codec.hpp"

namespace flowrun::codecs {

// Returns how much of `to` it filled. One that encodes is given room for `most_encoded_bytes`.
using CodecStep = size_t(const TileCodec& codec, ConstBytes from, Bytes to);

CodecStep from_zlib, to_zlib, from_gzip, to_gzip, from_zip_member;   // deflate.cpp
CodecStep from_zstd, to_zstd;                                        // zstd.cpp
CodecStep from_lz4_block, to_lz4_block, from_lz4, to_lz4;            // lz4.cpp
CodecStep from_lz4_blocks, to_lz4_blocks;                            // lz4.cpp
CodecStep from_lzf;                                                  // lzf.cpp
CodecStep from_blosc, to_blosc;                                      // blosc.cpp
CodecStep from_bitshuffle, to_bitshuffle;                            // bitshuffle.cpp
CodecStep from_shuffle, to_shuffle, from_bit_planes, to_bit_planes;  // shuffle.cpp
CodecStep from_delta, to_delta;                                      // delta.cpp
CodecStep from_transpose, to_transpose;                              // transpose.cpp
CodecStep from_shard;                                                // shard.cpp
CodecStep from_lzw, from_packbits, from_packed_bits;                 // tiff.cpp
CodecStep from_row_delta, from_float_delta;                          // tiff.cpp
CodecStep from_rice, from_plio, from_hcompress;                      // fits.cpp
CodecStep to_crc32c;                                                 // checksums.cpp

// These verify the checksum that ends a chunk, and return what precedes it.
ConstBytes without_crc32c(ConstBytes chunk);
ConstBytes without_fletcher32(ConstBytes chunk);

// What the CPU's steps share with the GPU's framings. A chunk may hold at most `room` bytes.

// Takes a block's stored bytes, and the place and size of what they hold.
using BlockAction = std::function<void(ConstBytes stored, size_t at, size_t bytes)>;
struct BitshuffleChunk {
  size_t bytes;
  size_t block_bytes;
  ConstBytes rest;  // the last few items, which are stored as they are
};
// Returns the chunk's size.
size_t for_each_lz4_block(ConstBytes from, size_t room, const BlockAction& action);
BitshuffleChunk for_each_bitshuffle_block(const TileCodec& codec, ConstBytes from, size_t room,
                                          const BlockAction& action);
size_t bitshuffle_block_bytes(const TileCodec& codec);
// In the order of the decoded tile's axes.
std::vector<Leg> transposing_legs(const TileCodec& codec, bool decodes);

[[noreturn]] inline void damaged() { throw InputError{"its compressed data is damaged"}; }
[[noreturn]] inline void wrong_checksum() { throw InputError{"its checksum is wrong"}; }
[[noreturn]] inline void oversized() {
  throw InputError{"it is damaged or oversized: it holds more than its shape needs"};
}

// Removes the first bytes of `from`, and returns them.
inline ConstBytes take(ConstBytes& from, size_t count) {
  if (count > from.size()) damaged();
  const ConstBytes first = from.first(count);
  from = from.subspan(count);
  return first;
}

inline u64 big_endian(ConstBytes bytes) {
  u64 value = 0;
  for (const u8 byte : bytes) value = value << 8 | byte;
  return value;
}

inline u64 little_endian(ConstBytes bytes) {
  u64 value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

inline void put_big_endian(u64 value, Bytes to) {
  for (size_t k = to.size(); k-- > 0; value >>= 8) to[k] = static_cast<u8>(value);
}

inline void put_little_endian(u64 value, Bytes to) { std::memcpy(to.data(), &value, to.size()); }

inline size_t copy(ConstBytes from, Bytes to) {
  if (from.size() > to.size()) oversized();
  std::ranges::copy(from, to.begin());
  return from.size();
}

// Calls `action` with an item's size, as a constant if it is a common one, so that loops vectorise.
template <class Action>
void with_item_size(size_t bytes, Action action) {
  if (bytes == 1) return action(std::integral_constant<size_t, 1>{});
  if (bytes == 2) return action(std::integral_constant<size_t, 2>{});
  if (bytes == 4) return action(std::integral_constant<size_t, 4>{});
  if (bytes == 8) return action(std::integral_constant<size_t, 8>{});
  action(bytes);
}

}  // namespace flowrun::codecs
