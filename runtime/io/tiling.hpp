#pragma once

#include "runtime/base/shape.hpp"

namespace flowrun {

// An array cut into boxes of one shape, of which the last along each axis may stick out. They are
// numbered in C order.
struct Tiling {
  Shape shape;  // of at least one axis
  Shape tile;
  int64_t item_bytes;

  // Tiles of about a megabyte that each lie unbroken in the array.
  static Tiling of_slabs(const Shape& shape, int64_t item_bytes) {
    Tiling slabs{shape, shape, item_bytes};
    int64_t room = ceil_div(1 << 20, item_bytes);
    for (size_t axis = shape.size(); axis-- > 0; room /= slabs.tile[axis])
      slabs.tile[axis] = std::clamp<int64_t>(shape[axis], 1, room);
    return slabs;
  }

  bool operator==(const Tiling&) const = default;

  int64_t tile_bytes() const { return times(elements(tile), item_bytes); }
  int64_t tiles_along(size_t axis) const { return ceil_div(shape[axis], tile[axis]); }
  int64_t count() const {
    int64_t all = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) all = times(all, tiles_along(axis));
    return all;
  }

  // Of a tile, counted in tiles along each axis.
  Shape position_of(int64_t number) const {
    Shape position(shape.size());
    for (size_t axis = shape.size(); axis-- > 0; number /= tiles_along(axis))
      position[axis] = number % tiles_along(axis);
    return position;
  }
  // Its first item's place in the array.
  Shape origin_of(int64_t number) const {
    Shape origin = position_of(number);
    for (size_t axis = 0; axis < shape.size(); ++axis) origin[axis] *= tile[axis];
    return origin;
  }
  // The part of the tile there that lies within the array.
  Shape extent_at(const Shape& origin) const {
    Shape extent = tile;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      extent[axis] = std::min(tile[axis], shape[axis] - origin[axis]);
    return extent;
  }
  // The tile that holds an item.
  int64_t number_at(std::span<const int64_t> place) const {
    int64_t number = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      number = number * tiles_along(axis) + place[axis] / tile[axis];
    return number;
  }
};

}  // namespace flowrun
