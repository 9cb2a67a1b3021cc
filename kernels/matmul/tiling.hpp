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
  // What one element takes there: of a panel, with all of its buffers, and of a tile.
  int64_t a_bytes, b_bytes, tile_bytes;
  // What one element and the start of one run cost to read.
  double a_read, b_read, a_run, b_run;
  std::optional<int64_t> whole_a_bytes;  // if it could stay on the device
  int64_t largest_tile;                  // in elements
};

// The one that moves the fewest bytes, or the smallest if none fits.
Tiling choose_tiling(const TilingProblem& problem);

}  // namespace flowrun
