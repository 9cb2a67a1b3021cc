// Streams that come from tiled arrays, and the ways to take them in another order than C's. A
// stream can be so taken if it is an elementwise function of such arrays, as they were read.
#pragma once

#include "runtime/io/tiled_source.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// The source's elements in C order. If a band is too large for a chunk, they are rechunked through
// a spill, which is dropped if every reader takes them in one of the ways below.
Stream read_tiles(Builder& graph, const TiledSource& source, const StreamType& type, bool swapped);

// The first array that the stream is made from, if it can be taken in another order.
const TiledSource* tiles_behind(const Builder& graph, const Stream& in);

// Whether so many bytes of it can be in each chunk.
bool fits_a_chunk(const Builder& graph, int64_t bytes);

// Some entries of an axis, for which only the tiles that hold them are read.
std::optional<Stream> sliced_tiles(Builder& graph, const Stream& in, size_t axis,
                                   const Stride& entries);

// Blocks of whole tiles that span these axes. They grow to about `bytes`, along the last axes
// first.
Blocks blocks_of(const TiledSource& source, std::span<const int> whole_axes, int64_t bytes);

// A frame for each block, straight from the tiles. There is none if the blocks would cut a tile.
// What lies in their padding is of no use.
std::optional<Stream> in_blocks(Builder& graph, const Stream& in, const Blocks& blocks);

// The reverse, for any stream of blocks. It is put together as it streams if a row of blocks is
// small, and otherwise in a spill, or straight in the sinks if it is only written.
Stream from_blocks(Builder& graph, const Stream& in, const Blocks& blocks);

// The same stream, for a sink that takes bytes in any order. It is computed block by block if that
// spares a spill.
Stream blockwise(Builder& graph, const Stream& in);

}  // namespace flowrun
