// Work along axis 0 on a few huge frames. Cut into tiles of whole columns, it has small chunks that
// need nothing from each other.
#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// In elements. From kWideRow on, a fold adds in the same order whatever the width; above kHugeRow,
// a scan simply adds each row to the last. So tiles change no result.
inline constexpr int64_t kWideRow = 2048;
inline constexpr int64_t kHugeRow = 1 << 18;

// Calls `work` for strips of the columns, on all cores if there is enough to do.
void share_columns(int64_t columns, int64_t rows, const std::function<void(Range)>& work);

// A stream seen as a matrix, and how many of its columns a tile has.
struct ColumnTiles {
  int64_t rows;
  int64_t columns;
  int64_t width;
};

// The widest tile that is worth reading, or 0 if none fits.
int64_t tile_width(const Builder& graph, DType dtype, int64_t rows, int64_t columns,
                   int64_t ample_run_bytes);

// Frames of [rows, width] that hold the columns from left to right, and then zeros.
Stream in_tiles(Builder& graph, const Stream& in, const ColumnTiles& tiles);

// The tiles to take, if the rows are huge, and either cheap to read in parts or too large to hold.
std::optional<ColumnTiles> tiles_for(Builder& graph, const Stream& in, int64_t columns);

// Gives `operation` such tiles, and puts its frames of [any number, width] together again. There is
// no result if tiles don't suit the stream.
std::optional<Stream> down_columns(Builder& graph, const Stream& in,
                                   const std::function<Stream(const Stream&)>& operation);

}  // namespace flowrun
