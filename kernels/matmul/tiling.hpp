#pragma once

#include <optional>

#include "runtime/base/range.hpp"

namespace flowrun {

// A tile of the result is [rows, columns]. It is the sum of products of panels, [rows, depth] of a
// and [depth, columns] of b.
struct Tiling {
  static constexpr int kTilesInFlight = 2;

  int64_t rows, depth, columns;
  bool keeps_a = false;  // all of it stays on the device
};

struct TilingProblem {
  int64_t m, k, n;
  int64_t room;
  int64_t sharers;
  // What one element takes there: of a panel, with all of its buffers, and of a tile.
  int64_t a_bytes, b_bytes, tile_bytes;
  // Costs, as the bytes that could be moved from memory meanwhile: of reading one element, of
  // starting a run of them, and of one multiplication and addition.
  double a_read, b_read, a_run, b_run, arithmetic;
  bool overlaps;  // reading and arithmetic, which they do unless the same cores do both
  std::optional<int64_t> whole_a_bytes;  // if it could stay on the device
  int64_t largest_tile;                  // in elements
};

// The one that moves the fewest bytes, unless the arithmetic hides them anyway, or the smallest if
// none fits.
Tiling choose_tiling(const TilingProblem& problem);

}  // namespace flowrun
