// The steps by which a tile becomes the bytes that are stored, whatever the format.
#pragma once

#include <vector>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

struct TileCodec {
  enum class Kind : std::uint8_t { zlib, zstd, lzf, shuffle, fletcher32 };

  Kind kind;
  int64_t item_bytes = 1;  // for one that rearranges items
  int level = 0;           // for encoding

  bool operator==(const TileCodec&) const = default;
};

// A chain lists codecs in the order that encoding applies them.
using CodecChain = std::span<const TileCodec>;

std::string name_of(const TileCodec& codec);

// No tile of this size is stored in more.
int64_t most_encoded_bytes(CodecChain chain, int64_t decoded_bytes);

// Fills exactly `to`, or throws InputError. Bit k of `skipped` says that codec k wasn't applied.
// It may use twice as much memory as `to` again.
void decode(CodecChain chain, ConstBytes from, Bytes to, u32 skipped = 0);

std::vector<u8> encode(CodecChain chain, ConstBytes from);

}  // namespace flowrun
