// The steps by which a tile becomes the bytes that are stored, whatever the format.
#pragma once

#include <memory>
#include <vector>

#include "runtime/base/shape.hpp"
#include "runtime/io/endpoints.hpp"

namespace flowrun {

struct Sharding;

struct TileCodec {
  // In the order of the table in codec.cpp.
  enum class Kind : std::uint8_t {
    zlib,
    gzip,
    zstd,
    lz4,         // one block after its size, as numcodecs has it
    lz4_blocks,  // HDF5's filter
    lzf,         // only decoded
    blosc,
    bitshuffle,  // HDF5's filter, with or without a compressor
    shuffle,
    delta,
    transpose,
    crc32c,
    fletcher32,  // only decoded
    shard,       // likewise
    zip_member,  // likewise: a local header, the data, and its CRC-32 if the header lacks that
    // The rest are only decoded too. TIFF's:
    lzw,
    packbits,
    row_delta,    // the horizontal predictor, on rows of `shape`: {pixels, samples}
    float_delta,  // the floating-point predictor, likewise
    packed_bits,  // such rows of `bits` for each sample
    // FITS's, which give integers in the machine's order:
    rice,
    plio,
    hcompress,  // which smooths if it has a `level`
  };
  // What compresses each block of `blosc` or `bitshuffle`.
  enum class Inner : std::uint8_t { none, lz4, zstd };
  // What `delta` subtracts. A difference may be stored in fewer bytes than an item.
  struct Differences {
    enum class Of : std::uint8_t { signed_ints, unsigned_ints, floats };
    Of of = Of::signed_ints;
    int64_t bytes = 0;
    bool swapped = false;  // as the items are

    bool operator==(const Differences&) const = default;
  };

  Kind kind;
  int64_t item_bytes = 1;  // for one that rearranges items
  int level = 0;           // for encoding, as the codec's own library counts
  // Blosc's chunks name their own, so it needs this only to encode, which it does with shuffle.
  Inner inner = Inner::none;
  int64_t block_items = 0;  // for `rice`, and for `bitshuffle`, whose default is 0
  Differences differences{};
  // For `transpose`: axis k of what is stored is axis order[k] of an array of this shape.
  Shape shape{};
  Shape order{};
  std::shared_ptr<const Sharding> sharding{};
  bool shuffles_bits = false;  // Blosc, when it encodes, rather than bytes
  int bits = 0;

  bool operator==(const TileCodec&) const = default;
};

// A chain lists codecs in the order that encoding applies them.
using CodecChain = std::span<const TileCodec>;

std::string name_of(const TileCodec& codec);

// No tile of this size is stored in more.
int64_t most_encoded_bytes(CodecChain chain, int64_t decoded_bytes);

// Fills `to`, but perhaps for its last `optional_bytes`, or throws InputError. Bit k of `skipped`
// says that codec k wasn't applied. It may use twice as much memory as `to` again.
void decode(CodecChain chain, ConstBytes from, Bytes to, u32 skipped = 0,
            size_t optional_bytes = 0);

// Undoes one codec whose result's size isn't known, and returns how much of `to` that filled.
size_t decode_up_to(const TileCodec& codec, ConstBytes from, Bytes to);

// Any thread may call it. It may use twice as much memory as `from`, beside its result.
std::vector<u8> encode(CodecChain chain, ConstBytes from);

}  // namespace flowrun
