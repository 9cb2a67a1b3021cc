// HDF5's common filters, undone here because the library decodes on one thread at a time.
#pragma once

#include <set>

#include "runtime/io/codecs/codec.hpp"

namespace flowrun::hdf5 {

// As registered with the HDF Group.
enum FilterId : std::uint16_t {
  kDeflate = 1,
  kShuffle = 2,
  kFletcher32 = 3,
  kLzf = 32000,
  kBlosc = 32001,
  kLz4 = 32004,
  kBitshuffle = 32008,
  kZstd = 32015,
};

// None for a filter that only the library, or a plugin of its, can undo.
std::optional<TileCodec> codec_of(int filter, std::span<const unsigned> parameters);

// Lets the library undo them too, for the datasets that it must read itself, such as a virtual
// one's sources. Call it under a Lock.
void register_filters();
// Those that it registered, since a host program hadn't.
const std::set<int>& own_filters();

}  // namespace flowrun::hdf5
