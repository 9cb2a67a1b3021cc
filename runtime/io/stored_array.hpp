#pragma once

#include "runtime/io/codecs/codec.hpp"
#include "runtime/io/tiling.hpp"

namespace flowrun {

// Where one tile's encoded bytes lie.
struct TileLocation {
  std::string path;
  int64_t offset;
  int64_t bytes;
  u32 skipped = 0;  // bit k says that codec k wasn't applied to this tile
};

// All that a format says about an array that it keeps in tiles; the Header beside it has the dtype.
// A decoded tile is whole and in C order, even where it sticks out of the array. Any thread may
// call the functions, for any tile and at any time, and they may throw InputError.
struct StoredArray {
  Tiling grid;
  std::vector<TileCodec> codecs{};  // in the order that they were applied
  // None for a tile that is absent. It may look that up when asked, as in a shard's index.
  std::function<std::optional<TileLocation>(int64_t tile)> where{};
  std::vector<u8> fill{};  // each item of an absent tile, in the stored byte order; none for zeros
  std::function<std::string(int64_t tile)> name{};  // for errors, such as "c/4"
  int64_t index_bytes = 0;                          // the most memory that `where` holds
  // In place of `where`, for tiles that only the format's library can make.
  std::function<void(int64_t tile, Bytes to)> make{};
};

// Reads and decodes a tile, and returns how many bytes it had in its file. The InputError for a
// damaged one has its name.
int64_t load_tile(const StoredArray& array, int64_t tile, Bytes to);

}  // namespace flowrun
