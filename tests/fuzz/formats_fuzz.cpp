// The first byte chooses a format, and the rest is a file. Its arrays are found by seeking and as
// in a stream, and a few small tiles of each are decoded. libtiff, CFITSIO and libsndfile are
// reached too, but aren't instrumented.
#include <sys/mman.h>

#include <array>

#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/format.hpp"
#include "tests/fuzz/fuzz.hpp"

using namespace flowrun;

namespace {

constexpr int64_t kLargestTile = 1 << 20;
constexpr size_t kMostArrays = 4;

void load_ends(const StoredArray& array) {
  if (array.grid.tile_bytes() > kLargestTile || array.grid.count() == 0) return;
  std::vector<u8> tile(array.grid.tile_bytes());
  for (const int64_t number : {int64_t{0}, array.grid.count() - 1})
    TileLoader{}.load(array, number, tile);
}

// A format must never send the engine outside the file, or to the wrong number of bytes.
void check(const FoundArray& found, int64_t file_size) {
  const Header& header = found.header;
  int64_t bytes = 0;
  for (const FileSource::Part& part : found.parts) {
    if (part.offset < 0 || part.bytes < 0 || part.offset + part.bytes > file_size) std::abort();
    bytes += part.bytes;
  }
  const int64_t between = header.frame_header > 0 ? header.frame_header * header.shape[0] : 0;
  const bool is_flat = !found.stored && found.joined.empty();
  if (is_flat && bytes != bytes_of(header.dtype, elements(header.shape)) + between) std::abort();
  header.meta.entries();
  if (found.stored) load_ends(*found.stored);
  for (const StoredPart& part : found.joined) load_ends(*part.array);
  if (found.unpacked) check(found.unpacked(), file_size);
}

template <class Action>
void attempt(Action action) {
  try {
    action();
  } catch (const InputError&) {
    // the next may still be read
  }
}

}  // namespace

void parse(const std::string& bytes) {
  constexpr std::array kNames{"tiff", "fits", "mrc", "segy", "dada", "guppi", "safetensors", "npz"};
  if (bytes.empty()) return;
  const Format& format = format_named(kNames.at(static_cast<u8>(bytes[0]) % kNames.size()));
  const std::string_view content = std::string_view{bytes}.substr(1);
  if (format.is_sequential())
    return static_cast<void>(elements(format.read_header(bytes_from_start(content)).shape));
  const File file{memfd_create("input", MFD_CLOEXEC), "input"};
  file.write_at(0, as_bytes(content));
  std::vector<std::string> names;
  if (format.datasets != nullptr) attempt([&] { names = format.datasets(file.link()); });
  names.resize(std::min(names.size(), kMostArrays) + 1);
  for (const std::string& name : names) {
    attempt([&] { check(format.locate(file.link(), name, {0, 1}), file.size()); });
    if (format.find_in_stream != nullptr)
      attempt([&] { format.find_in_stream(bytes_from_start(content), name); });
  }
}
