// Only c-blosc's calls that end in _ctx are used: the others take a lock, and obey the environment.
#include <blosc.h>

#include "runtime/base/library.hpp"
#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {
namespace {

struct Blosc {
  Library library{kBlosc};
  decltype(&blosc_cbuffer_validate) validate = FLOWRUN_SYMBOL(library, blosc_cbuffer_validate);
  decltype(&blosc_decompress_ctx) decompress = FLOWRUN_SYMBOL(library, blosc_decompress_ctx);
  decltype(&blosc_compress_ctx) compress = FLOWRUN_SYMBOL(library, blosc_compress_ctx);
};

const Blosc& blosc() {
  static const Blosc kFunctions;
  return kFunctions;
}

constexpr int kOneThread = 1;

}  // namespace

size_t from_blosc(const TileCodec&, ConstBytes from, Bytes to) {
  constexpr int kCompressorIsMissing = -5;
  constexpr u8 kLastVersionOfBlosc2 = 6;
  if (from.size() < BLOSC_MIN_HEADER_LENGTH) damaged();
  if (from[0] > BLOSC_VERSION_FORMAT && from[0] <= kLastVersionOfBlosc2)
    throw InputError{"it is in the format of Blosc2, which flowrun doesn't read"};
  // Some writers store the whole buffer that they compressed into.
  from = take(from, std::max<u64>(little_endian(from.subspan(12, 4)), BLOSC_MIN_HEADER_LENGTH));
  size_t size = 0;
  if (blosc().validate(from.data(), from.size(), &size) != 0) damaged();
  if (size > to.size()) oversized();
  const int filled = blosc().decompress(from.data(), to.data(), size, kOneThread);
  if (filled == kCompressorIsMissing)
    throw InputError{"it is damaged, or needs a compressor that the system's c-blosc lacks"};
  if (filled < 0) damaged();
  return filled;
}

size_t to_blosc(const TileCodec& codec, ConstBytes from, Bytes to) {
  constexpr size_t kAutomaticBlocks = 0;
  if (from.size() > BLOSC_MAX_BUFFERSIZE) throw InputError{"it is too large for Blosc"};
  const char* compressor = codec.inner == TileCodec::Inner::zstd ? "zstd" : "lz4";
  const int size =
      blosc().compress(codec.level, codec.shuffles_bits ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE,
                       codec.item_bytes, from.size(), from.data(), to.data(),
                       from.size() + BLOSC_MAX_OVERHEAD, compressor, kAutomaticBlocks, kOneThread);
  if (size <= 0)
    throw InputError{fmt::format("c-blosc can't use {} at level {}", compressor, codec.level)};
  return size;
}

}  // namespace flowrun::codecs
