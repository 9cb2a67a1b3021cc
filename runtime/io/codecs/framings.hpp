// Each compressor's framing, as tasks for a GPU. Only this folder includes it.
//
// These throw InputError for whatever they aren't sure that the CPU's library would take too.
#pragma once

#include "runtime/io/codecs/steps.hpp"
#include "runtime/io/codecs/tile_tasks.hpp"

namespace flowrun::codecs {

// Lists what makes the whole tile of `from`.
using Framing = void(const TileCodec& codec, ConstBytes from, TileTasks& tasks);

// Null for a codec that the GPU has no decoder for.
Framing* framing_of(const TileCodec& codec);

// For bytes that aren't compressed, and go `at` bytes into the tile.
void copy_stream(ConstBytes from, size_t at, size_t bytes, TileTasks& tasks);
void join_planes(decoders::Rearrangement::Kind kind, size_t item_bytes, size_t block_bytes,
                 TileTasks& tasks);

[[noreturn]] inline void unusual() { throw InputError{"only the CPU can decode it"}; }

}  // namespace flowrun::codecs
