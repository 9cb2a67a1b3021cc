// A column is one entry of every frame, and lies unbroken in the file. A tile is many frames, so
// that each read takes a long piece of a column.
#include "runtime/io/fortran_order.hpp"

#include <cstring>

#include "runtime/base/text.hpp"
#include "runtime/io/picked_source.hpp"

namespace flowrun {
namespace {

Shape tile_for(const Shape& shape, int64_t item_bytes, Allowance allowance) {
  constexpr int64_t kLongRead = 4 * KiB + 64;  // a power of two would crowd one set of a cache
  const int64_t most = std::max(allowance.memory / 8, 64 * KiB);
  const int64_t frame_bytes = elements(std::span{shape}.subspan(1)) * item_bytes;
  Shape tile = shape;
  const int64_t wanted = std::max(kLongRead / item_bytes, MiB / frame_bytes);
  tile[0] = std::clamp<int64_t>(std::min(wanted, most / frame_bytes), 1, shape[0]);
  if (shape.size() == 2) tile[1] = std::min(shape[1], most / item_bytes);
  return tile;
}

// Where in a tile's frame a column belongs.
int64_t place_of(int64_t column, const Shape& tile) {
  int64_t place = 0;
  for (size_t axis = 1; axis < tile.size(); column /= tile[axis++])
    place = place * tile[axis] + column % tile[axis];
  return place;
}

template <size_t kBytes>
void scatter(const u8* from, int64_t rows, std::span<const int64_t> places, int64_t width, u8* to) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = 0; k < std::ssize(places); ++k)
      std::memcpy(to + (row * width + places[k]) * kBytes, from + (k * rows + row) * kBytes,
                  kBytes);
  }
}

void load(const std::shared_ptr<Source>& file, const Tiling& tiling, const Shape& origin,
          Bytes to) {
  constexpr int64_t kColumnsAtOnce = 64;
  const auto& [shape, tile, item] = tiling;
  const int64_t rows = std::min(tile[0], shape[0] - origin[0]);
  const int64_t width = elements(std::span{tile}.subspan(1));
  const int64_t columns = std::min(width, elements(std::span{shape}.subspan(1)) - origin[1]);
  const PickedSource::Picks picks{(origin[1] * shape[0] + origin[0]) * item, shape[0] * item};
  PickedSource pieces{file, rows * item, [=] { return picks; }};
  const int64_t batch = std::min(columns, std::max(kColumnsAtOnce, 16 * KiB / (rows * item)));
  std::vector<u8> bytes(batch * rows * item);
  std::vector<int64_t> places;
  const auto move = item == 1   ? scatter<1>
                    : item == 2 ? scatter<2>
                    : item == 4 ? scatter<4>
                    : item == 8 ? scatter<8>
                                : scatter<16>;
  for (int64_t first = 0; first < columns; first += batch) {
    places.clear();
    for (int64_t column = first; column < std::min(first + batch, columns); ++column)
      places.push_back(place_of(column, tile));
    pieces.read(first * rows * item, Bytes{bytes}.first(places.size() * rows * item));
    move(bytes.data(), rows, places, width, to.data());
  }
}

struct Reordered {
  void make(const Shape& origin, Bytes to) const { load(file, tiling, origin, to); }

  Tiling tiling;
  std::shared_ptr<Source> file;
};

}  // namespace

StoredArray in_fortran_order(const FileSource::Part& data, const Shape& shape, int64_t item_bytes,
                             Allowance allowance) {
  const Tiling tiling{shape, tile_for(shape, item_bytes, allowance), item_bytes};
  return made_by<Reordered>(tiling, [=] {
    return std::make_shared<Reordered>(
        tiling, std::make_shared<FileSource>(std::vector{data}, IoMode::buffered));
  });
}

}  // namespace flowrun
