// HDF5's common filters, undone here because the library decodes on one thread at a time.
#pragma once

#include "runtime/io/codecs/codec.hpp"

namespace flowrun::hdf5 {

// None for a filter that only the library, or a plugin of its, can undo.
std::optional<TileCodec> codec_of(int filter, std::span<const unsigned> parameters);

// Lets the library undo LZF too, for the datasets that it must read itself, such as a virtual
// one's sources. Call it under a Lock.
void register_lzf();

}  // namespace flowrun::hdf5
