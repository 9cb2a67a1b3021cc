// ISA-L inflates, and deflates about as far as zlib's level 1. libdeflate has the other levels.
#include "runtime/io/deflate.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

#include <limits>
#include <memory>

#include "runtime/base/library.hpp"
#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {
namespace {

struct Libdeflate {
  Library library{kDeflate};
  decltype(&libdeflate_alloc_compressor) create =
      FLOWRUN_SYMBOL(library, libdeflate_alloc_compressor);
  decltype(&libdeflate_free_compressor) destroy =
      FLOWRUN_SYMBOL(library, libdeflate_free_compressor);
  decltype(&libdeflate_gzip_compress) gzip = FLOWRUN_SYMBOL(library, libdeflate_gzip_compress);
  decltype(&libdeflate_zlib_compress) zlib = FLOWRUN_SYMBOL(library, libdeflate_zlib_compress);
};

size_t deflate(Wrapper wrapper, int level, ConstBytes from, Bytes to) {
  if (level == 1) return copy(deflated(from, wrapper), to);
  static const Libdeflate kLibrary;
  const std::shared_ptr<libdeflate_compressor> compressor{kLibrary.create(level), kLibrary.destroy};
  if (!compressor) throw InputError{fmt::format("deflate has no level {}", level)};
  const auto compress = wrapper == Wrapper::gzip ? kLibrary.gzip : kLibrary.zlib;
  return compress(compressor.get(), from.data(), from.size(), to.data(), to.size());
}

// Takes one stream off the start of `from`.
size_t inflate(int wrapper, ConstBytes& from, Bytes to) {
  constexpr size_t kMost = std::numeric_limits<u32>::max();
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = wrapper;
  state->next_in = const_cast<u8*>(from.data());
  state->avail_in = std::min(from.size(), kMost);
  state->next_out = to.data();
  state->avail_out = std::min(to.size(), kMost);
  const int result = isal_inflate_stateless(state.get());
  if (result == ISAL_OUT_OVERFLOW) oversized();
  if (result != ISAL_DECOMP_OK) damaged();
  take(from, state->next_in - from.data());
  return state->next_out - to.data();
}

}  // namespace

size_t from_zlib(const TileCodec&, ConstBytes from, Bytes to) {
  return inflate(ISAL_ZLIB, from, to);
}

size_t from_gzip(const TileCodec&, ConstBytes from, Bytes to) {
  size_t filled = inflate(ISAL_GZIP, from, to);
  while (!from.empty() && from[0] != 0) filled += inflate(ISAL_GZIP, from, to.subspan(filled));
  return filled;
}

size_t to_zlib(const TileCodec& codec, ConstBytes from, Bytes to) {
  return deflate(Wrapper::zlib, codec.level, from, to);
}

size_t to_gzip(const TileCodec& codec, ConstBytes from, Bytes to) {
  return deflate(Wrapper::gzip, codec.level, from, to);
}

size_t from_zip_member(const TileCodec&, ConstBytes from, Bytes to) {
  constexpr u64 kChecksumFollows = 8;
  const ConstBytes header = take(from, 30);
  const auto field = [&](size_t at, size_t size) {
    return little_endian(header.subspan(at, size));
  };
  take(from, field(26, 2) + field(28, 2));  // the name, and extra fields
  u64 checksum = field(14, 4);
  if ((field(6, 2) & kChecksumFollows) != 0) {
    const ConstBytes data = take(from, from.size() - 4);
    checksum = little_endian(from);
    from = data;
    const bool has_signature = data.size() >= 4 && little_endian(data.last(4)) == 0x08074b50;
    if (has_signature) from = data.first(data.size() - 4);
  }
  const size_t filled = field(8, 2) == 0 ? copy(from, to) : inflate(ISAL_DEFLATE, from, to);
  if (crc32_gzip_refl(0, to.data(), filled) != checksum) wrong_checksum();
  return filled;
}

}  // namespace flowrun::codecs
