#include "runtime/io/formats/hdf5/filters.hpp"

#include <flowrun/errors.hpp>

#include "runtime/io/codecs/lzf.hpp"
#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {
namespace {

enum FilterId { kDeflate = 1, kShuffle = 2, kFletcher32 = 3, kLzf = 32000, kZstd = 32015 };

// h5py's third parameter is a chunk's size, to which earlier filters may have added a little.
size_t lzf_filter(unsigned flags, size_t count, const unsigned* parameters, size_t size,
                  size_t* room, void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0 || count < 3) return 0;
  const size_t most = size_t{parameters[2]} + 1024;
  void* decoded = FLOWRUN_H5(allocate_memory)(most, false);
  if (decoded == nullptr) return 0;
  try {
    size = from_lzf({static_cast<u8*>(*buffer), size}, {static_cast<u8*>(decoded), most});
    std::swap(decoded, *buffer);
    *room = most;
  } catch (const InputError&) {
    size = 0;
  }
  FLOWRUN_H5(free_memory)(decoded);
  return size;
}

}  // namespace

std::optional<TileCodec> codec_of(int filter, std::span<const unsigned> parameters) {
  switch (filter) {
    case kDeflate:
      return TileCodec{TileCodec::Kind::zlib};
    case kShuffle:
      return TileCodec{.kind = TileCodec::Kind::shuffle,
                       .item_bytes = parameters.empty() ? 0 : parameters[0]};
    case kFletcher32:
      return TileCodec{TileCodec::Kind::fletcher32};
    case kLzf:
      return TileCodec{TileCodec::Kind::lzf};
    case kZstd:
      return TileCodec{TileCodec::Kind::zstd};
    default:
      return std::nullopt;
  }
}

// A host program that shares the library may have registered one that writes too.
void register_lzf() {
  static constexpr H5Z_class2_t kClass{H5Z_CLASS_T_VERS, kLzf,    0,         1, "lzf",
                                       nullptr,          nullptr, lzf_filter};
  static const bool kIsKnown =
      FLOWRUN_H5(Zfilter_avail)(kLzf) > 0 || FLOWRUN_H5(Zregister)(&kClass) >= 0;
  std::ignore = kIsKnown;
}

}  // namespace flowrun::hdf5
