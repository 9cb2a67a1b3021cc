#include "runtime/io/formats/hdf5/extended.hpp"

#include "runtime/base/strided_copy.hpp"

namespace flowrun::hdf5 {
namespace {

// What a tile holds past its array's end is undefined, so it is overwritten.
void fill_outside(const Tiling& grid, const Shape& origin, ConstBytes fill, Bytes to) {
  const Shape held = grid.extent_at(origin);
  int64_t row = elements(grid.tile);
  for (size_t axis = 0; axis < held.size(); row /= grid.tile[axis++]) {
    const int64_t kept = std::max<int64_t>(held[axis], 0) * (row / grid.tile[axis]);
    for (int64_t at = 0; kept < row && at < elements(grid.tile); at += row) {
      copy_items(&to[(at + kept) * grid.item_bytes], grid.item_bytes, fill.data(), 0, row - kept,
                 grid.item_bytes);
    }
  }
}

}  // namespace

StoredArray extended(StoredArray array, const Shape& shape, std::vector<u8> fill) {
  StoredArray larger{{shape, array.grid.tile, array.grid.item_bytes}};
  larger.index_bytes = array.index_bytes;
  larger.hold = array.hold;
  larger.make = [grid = larger.grid, array = std::move(array), fill = std::move(fill)](int64_t tile,
                                                                                       Bytes to) {
    const Shape origin = grid.origin_of(tile);
    if (std::ranges::equal(origin, array.grid.shape, std::less{}))
      TileLoader{}.load(array, array.grid.number_at(origin), to);
    fill_outside(array.grid, origin, fill, to);
  };
  return larger;
}

}  // namespace flowrun::hdf5
