#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

inline constexpr int kTilesInFlight = 4;

// [rows][columns] items of some elements become [columns][width] elements. The width may cut the
// last row's item short.
struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t item;
  int64_t width;
};

// The last tile may lack rows in the input, which leaves their places unset, or columns in the
// result.
Stream swapped_tiles(Builder& graph, const Stream& in, const Tile& tile, const Shape& frame,
                     int length);

}  // namespace flowrun
