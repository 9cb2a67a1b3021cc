#include "runtime/io/stored_array.hpp"

#include <fcntl.h>

#include "runtime/io/file.hpp"

namespace flowrun {
namespace {

void fill(ConstBytes item, Bytes to) {
  if (item.empty()) return static_cast<void>(std::ranges::fill(to, 0));
  std::ranges::copy(item, to.begin());
  for (size_t done = item.size(); done < to.size(); done *= 2)
    std::copy_n(to.begin(), std::min(done, to.size() - done), &to[done]);
}

struct Slabs {
  Slabs(Tiling slabs, std::vector<FileSource::Part> parts)
      : grid{std::move(slabs)}, bytes{std::move(parts), IoMode::buffered} {}

  void make(const Shape& origin, Bytes to) {
    int64_t first = 0;
    for (size_t axis = 0; axis < origin.size(); ++axis)
      first = first * grid.shape[axis] + origin[axis];
    bytes.read(first * grid.item_bytes,
               to.first(elements(grid.extent_at(origin)) * grid.item_bytes));
  }

  Tiling grid;
  FileSource bytes;
};

}  // namespace

StoredArray in_slabs(std::vector<FileSource::Part> parts, const Shape& shape, int64_t item_bytes) {
  const Tiling grid = Tiling::of_slabs(shape, item_bytes);
  return made_by<Slabs>(
      grid, [grid, parts = std::move(parts)] { return std::make_shared<Slabs>(grid, parts); });
}

StoredArray made_from(const std::string& path, const Tiling& grid, MakeFromFile make) {
  struct Maker {
    void make(const Shape& origin, Bytes to) const { (*from_file)(file, origin, to); }

    File file;
    std::shared_ptr<const MakeFromFile> from_file;
  };
  return made_by<Maker>(grid, [path, shared = std::make_shared<MakeFromFile>(std::move(make))] {
    return std::make_shared<Maker>(File::open(path, O_RDONLY), shared);
  });
}

StoredArray as_one_frame(StoredArray array) {
  array.grid.shape = concat({1}, array.grid.shape);
  array.grid.tile = concat({1}, array.grid.tile);
  return array;
}

// The encoded tile, and what lies between its codecs. A library may hold as much.
int64_t TileLoader::bytes_for(const StoredArray& array) {
  const int64_t copies =
      array.make ? array.working_tiles : std::min<int64_t>(std::ssize(array.codecs), 3);
  return copies * array.grid.tile_bytes();
}

std::optional<int64_t> TileLoader::load(const StoredArray& array, int64_t tile, Bytes to) {
  try {
    if (!array.make) return fetch_and_decode(array, tile, to);
    if (array.hold) held_ = array.hold();
    array.make(tile, to);
    return 0;
  } catch (const InputError& error) {
    if (!array.name) throw;
    throw InputError{fmt::format("in {}, {}", array.name(tile), error.what())};
  }
}

std::optional<int64_t> TileLoader::fetch_and_decode(const StoredArray& array, int64_t tile,
                                                    Bytes to) {
  const std::optional<TileLocation> at = array.where(tile);
  if (!at) {
    fill(array.fill, to);
    return std::nullopt;
  }
  if (at->bytes > most_encoded_bytes(array.codecs, std::ssize(to)))
    throw InputError{fmt::format("it has {} bytes, which is too many for its shape", at->bytes)};
  if (!file_ || file_.name() != at->path) file_ = File::open(at->path, O_RDONLY | O_NONBLOCK);
  if (at->offset < 0 || at->bytes < 0 || at->offset > file_.size() - at->bytes)
    throw InputError{"it is truncated: it ends past the end of the file"};
  if (array.codecs.empty() && at->bytes == std::ssize(to)) {
    file_.read_at(at->offset, to);
    return at->bytes;
  }
  if (std::ssize(encoded_) < at->bytes) {
    encoded_ = std::vector<u8>{};  // so that the old and the new aren't held together
    encoded_.resize(at->bytes + at->bytes / 16);
  }
  const Bytes stored = Bytes{encoded_}.first(at->bytes);
  file_.read_at(at->offset, stored);
  decode(array.codecs, stored, to, at->skipped, at->optional_bytes);
  return at->bytes;
}

}  // namespace flowrun
