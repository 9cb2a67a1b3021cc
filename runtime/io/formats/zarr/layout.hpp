// How an array's metadata says that it is stored, in either version.
#pragma once

#include "runtime/io/codecs/codec.hpp"
#include "runtime/io/formats/zarr/values.hpp"

namespace flowrun::zarr {

struct Layout {
  ItemType type;
  Shape shape;
  Shape chunk;  // what one key holds, which may be a shard
  std::vector<TileCodec> codecs{};
  std::vector<u8> fill{};
  bool keys_start_with_c = false;
  char separator = '.';

  // Within the array's folder, of the chunk at a position in the grid.
  std::string key_of(std::span<const int64_t> position) const;
};

// Of a zarr.json or a .zarray. Throws InputError.
Layout layout_from(const Json& array);

}  // namespace flowrun::zarr
