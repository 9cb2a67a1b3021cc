#include "runtime/io/formats/hdf5/filters.hpp"

#include <zstd.h>

#include <flowrun/errors.hpp>
#include <utility>

#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {
namespace {

using Parameters = std::span<const unsigned>;

unsigned parameter(Parameters parameters, size_t k) {
  return k < parameters.size() ? parameters[k] : 0;
}

// Its parameters are a version in two, an item's size, a block's items and the compressor.
std::optional<TileCodec> bitshuffle_codec(Parameters parameters) {
  using enum TileCodec::Inner;
  const unsigned compressor = parameter(parameters, 4);
  if (compressor == 1 || compressor > 3) return std::nullopt;
  return TileCodec{.kind = TileCodec::Kind::bitshuffle,
                   .item_bytes = parameter(parameters, 2),
                   .inner = std::array{none, none, lz4, zstd}.at(compressor),
                   .block_items = parameter(parameters, 3)};
}

// The library doesn't tell a filter how much it should make of a chunk.
u64 most_decoded_bytes(const TileCodec& codec, Parameters parameters, std::string_view chunk) {
  // h5py states a chunk's size, to which earlier filters may have added a little.
  if (codec.kind == TileCodec::Kind::lzf) return u64{parameter(parameters, 2)} + 1024;
  if (codec.kind == TileCodec::Kind::zstd)
    return ZSTD_getFrameContentSize(chunk.data(), chunk.size());
  if (codec.kind == TileCodec::Kind::blosc) return from_bytes<u64>(chunk) >> 32;
  if (codec.kind == TileCodec::Kind::bitshuffle && codec.inner == TileCodec::Inner::none)
    return chunk.size();
  return from_bytes<u64>(chunk, true);
}

template <int kFilter>
size_t undo(unsigned flags, size_t count, const unsigned* parameters, size_t size, size_t* room,
            void** buffer) {
  const std::optional<TileCodec> codec = codec_of(kFilter, {parameters, count});
  if ((flags & H5Z_FLAG_REVERSE) == 0 || !codec) return 0;
  const u64 most =
      most_decoded_bytes(*codec, {parameters, count}, {static_cast<char*>(*buffer), size});
  void* decoded = most >> 32 == 0 ? FLOWRUN_H5(allocate_memory)(most, false) : nullptr;
  if (decoded == nullptr) return 0;
  try {
    size =
        decode_up_to(*codec, {static_cast<u8*>(*buffer), size}, {static_cast<u8*>(decoded), most});
    std::swap(decoded, *buffer);
    *room = most;
  } catch (const std::exception&) {
    size = 0;
  }
  FLOWRUN_H5(free_memory)(decoded);
  return size;
}

std::set<int>& registered() {
  static std::set<int> filters;
  return filters;
}

// A host program that shares the library may have registered one that writes too. Ours only
// claim to, or the library would make no dataset for the chunks that are encoded elsewhere.
template <int kFilter>
void register_filter(const char* name) {
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, kFilter, 1, 1, name, nullptr, nullptr, undo<kFilter>};
  if (FLOWRUN_H5(Zfilter_avail)(kFilter) > 0) return;
  FLOWRUN_H5(Zregister)(&filter);
  registered().insert(kFilter);
}

}  // namespace

std::optional<TileCodec> codec_of(int filter, Parameters parameters) {
  switch (filter) {
    case kDeflate:
      return TileCodec{TileCodec::Kind::zlib};
    case kShuffle:
      return TileCodec{.kind = TileCodec::Kind::shuffle, .item_bytes = parameter(parameters, 0)};
    case kFletcher32:
      return TileCodec{TileCodec::Kind::fletcher32};
    case kLzf:
      return TileCodec{TileCodec::Kind::lzf};
    case kBlosc:
      return TileCodec{TileCodec::Kind::blosc};
    case kLz4:
      return TileCodec{TileCodec::Kind::lz4_blocks};
    case kBitshuffle:
      return bitshuffle_codec(parameters);
    case kZstd:
      return TileCodec{TileCodec::Kind::zstd};
    default:
      return std::nullopt;
  }
}

const std::set<int>& own_filters() { return registered(); }

void register_filters() {
  static bool is_done = false;
  if (std::exchange(is_done, true)) return;
  // Asking for a filter would load its plugin, which may be built for another copy of the library.
  unsigned loaded_kinds = 0;
  checked(FLOWRUN_H5(PLget_loading_state)(&loaded_kinds));
  checked(FLOWRUN_H5(PLset_loading_state)(0));
  register_filter<kLzf>("lzf");
  register_filter<kBlosc>("blosc");
  register_filter<kLz4>("lz4");
  register_filter<kBitshuffle>("bitshuffle");
  register_filter<kZstd>("zstd");
  checked(FLOWRUN_H5(PLset_loading_state)(loaded_kinds));
}

}  // namespace flowrun::hdf5
