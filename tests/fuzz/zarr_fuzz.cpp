// The input is a zip store, or else an array's metadata, a zero byte, and a chunk.
#include <sys/mman.h>

#include "runtime/io/file.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/zarr/layout.hpp"
#include "runtime/io/formats/zarr/read.hpp"
#include "tests/fuzz/fuzz.hpp"

using namespace flowrun;

namespace {

constexpr int64_t kLargestChunk = 1 << 16;

void read_zip(const std::string& bytes) {
  const File file{memfd_create("zip", MFD_CLOEXEC), "zip"};
  file.write_at(0, as_bytes(bytes));
  for (const std::string& name : zarr::datasets(file.link())) {
    const auto array = zarr::locate(file.link(), name, {0, 1}).stored;
    if (!array || array->grid.tile_bytes() > kLargestChunk) continue;
    std::vector<u8> tile(array->grid.tile_bytes());
    TileLoader{}.load(*array, 0, tile);
  }
}

}  // namespace

void parse(const std::string& bytes) {
  if (bytes.starts_with("PK")) return read_zip(bytes);
  const std::string text = bytes.substr(0, bytes.find('\0'));
  const zarr::Json array = zarr::parse_object(text);
  entries_of(zarr::attributes_from(zarr::member(array, "attributes")));
  const zarr::Layout layout = zarr::layout_from(array);
  const int64_t size = times(elements(layout.chunk), layout.type.bytes());
  if (size > kLargestChunk || text.size() == bytes.size()) return;
  std::vector<u8> chunk(size);
  decode(layout.codecs, as_bytes(bytes).subspan(text.size() + 1), chunk);
}
