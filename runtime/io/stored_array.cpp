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

int64_t load(const StoredArray& array, int64_t tile, Bytes to) {
  if (array.make) {
    array.make(tile, to);
    return 0;
  }
  const std::optional<TileLocation> at = array.where(tile);
  if (!at) {
    fill(array.fill, to);
    return 0;
  }
  if (at->bytes > most_encoded_bytes(array.codecs, std::ssize(to)))
    throw InputError{fmt::format("it has {} bytes, which is too many for its shape", at->bytes)};
  const File file = File::open(at->path, O_RDONLY);
  if (at->offset < 0 || at->bytes < 0 || at->offset > file.size() - at->bytes)
    throw InputError{"it is truncated: it ends past the end of the file"};
  std::vector<u8> stored(at->bytes);
  file.read_at(at->offset, stored);
  decode(array.codecs, stored, to, at->skipped);
  return at->bytes;
}

}  // namespace

int64_t load_tile(const StoredArray& array, int64_t tile, Bytes to) {
  try {
    return load(array, tile, to);
  } catch (const InputError& error) {
    throw InputError{fmt::format("in {}, {}", array.name(tile), error.what())};
  }
}

}  // namespace flowrun
