#pragma once

#include <mutex>

#include "runtime/io/codecs/codec.hpp"
#include "runtime/io/file_source.hpp"
#include "runtime/io/tiling.hpp"

namespace flowrun {

// Where one tile's encoded bytes lie.
struct TileLocation {
  std::string path;
  int64_t offset;
  int64_t bytes;
  u32 skipped = 0;  // bit k says that codec k wasn't applied to this tile
  // The decoded tile may lack these at its end, which stick out of the array, as a last strip does.
  int64_t optional_bytes = 0;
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
  // In place of `where`, for tiles that take more than the codecs, which then only describe them.
  std::function<void(int64_t tile, Bytes to)> make{};
  // Keeps open what `make` needs, for as long as its result lives.
  std::function<std::shared_ptr<void>()> hold{};
  bool is_chunked = true;     // or else its tiles are only how flowrun cuts it
  int64_t working_tiles = 2;  // as much memory as `make` may use, beside its result
};

// Some frames of a stored array, as a part of a longer one.
struct StoredPart {
  // Makes values of `count` stored items.
  using Convert = std::function<void(const u8* from, int64_t count, u8* to)>;

  explicit StoredPart(std::shared_ptr<const StoredArray> whole, std::string file = "")
      : array{std::move(whole)}, frames{0, array->grid.shape[0]}, path{std::move(file)} {}

  std::shared_ptr<const StoredArray> array;
  Range frames;
  std::string path;  // for errors
  Convert convert{};
};

// An array whose tiles a `Maker` fills by `make(origin, to)`. One is opened when it is needed and
// shared while it is held, so a long list of such arrays has few open.
template <class Maker>
StoredArray made_by(const Tiling& grid, std::function<std::shared_ptr<Maker>()> open) {
  const auto state = std::make_shared<std::pair<std::mutex, std::weak_ptr<Maker>>>();
  const auto get = [state, open = std::move(open)] {
    const std::scoped_lock lock{state->first};
    std::shared_ptr<Maker> maker = state->second.lock();
    if (!maker) state->second = maker = open();
    return maker;
  };
  return {.grid = grid,
          .make = [=](int64_t tile, Bytes to) { get()->make(grid.origin_of(tile), to); },
          .hold = get,
          .is_chunked = false};
}

// An array whose tiles any thread can fill from one file, which is opened likewise.
using MakeFromFile = std::function<void(const File&, const Shape& origin, Bytes to)>;
StoredArray made_from(const std::string& path, const Tiling& grid, MakeFromFile make);

// An array that lies in files as it is, for a list that also has tiled ones.
StoredArray in_slabs(std::vector<FileSource::Part> parts, const Shape& shape, int64_t item_bytes);

// The same array as the only frame of another.
StoredArray as_one_frame(StoredArray array);

// Loads tiles on one thread at a time, and keeps its buffer and its last file for the next.
class TileLoader {
 public:
  // The most that it holds while it loads such a tile.
  static int64_t bytes_for(const StoredArray& array);

  // Returns how many bytes the tile had in its file, or nothing if it is absent. The InputError for
  // a damaged one has its name.
  std::optional<int64_t> load(const StoredArray& array, int64_t tile, Bytes to);

 private:
  std::optional<int64_t> fetch_and_decode(const StoredArray& array, int64_t tile, Bytes to);

  File file_;
  std::vector<u8> encoded_;
  std::shared_ptr<void> held_;
};

}  // namespace flowrun
