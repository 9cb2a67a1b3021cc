#include "kernels/common/columns.hpp"

#include "kernels/common/room.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// Where the bytes of the tiles lie in the matrix.
GatheredSource::Runs runs_of(const ColumnTiles& tiles, DType dtype) {
  return [rows = tiles.rows, run = bytes_of(dtype, tiles.width),
          row = bytes_of(dtype, tiles.columns)](int64_t offset) {
    const int64_t within = offset % run;
    const int64_t column = offset / run / rows * run + within;
    if (column >= row) return GatheredSource::Run{GatheredSource::Run::kZeros, run - within};
    return GatheredSource::Run{offset / run % rows * row + column,
                               std::min(run - within, row - column)};
  };
}

}  // namespace

void share_columns(int64_t columns, int64_t rows, const std::function<void(Range)>& work) {
  constexpr int64_t kValuesWorthATask = 1 << 19;
  in_parallel(columns, round_up(ceil_div(kValuesWorthATask, std::max<int64_t>(rows, 1)), kWideRow),
              work);
}

int64_t tile_width(const Builder& graph, DType dtype, int64_t rows, int64_t columns,
                   int64_t ample_run_bytes) {
  constexpr int64_t kLargestTileBytes = 32 * MiB;
  // Reads of less than this cost more than a few passes over everything.
  constexpr int64_t kShortestRunBytes = 2048;
  const int64_t size = bytes_of(dtype, 1);
  const int64_t fitting = std::min(kLargestTileBytes / size, graph.site().grain.most) / rows;
  const int64_t ample = std::max(ample_run_bytes / size, graph.site().grain.preferred / rows);
  const int64_t width = std::min(fitting, ample);
  if (width >= columns) return columns;
  return round_down(width * size, kShortestRunBytes) / size;
}

Stream in_tiles(Builder& graph, const Stream& in, const ColumnTiles& tiles) {
  const Stream whole = can_gather(graph, in) ? in : graph.spill(in);
  return graph.gather(whole, runs_of(tiles, graph.origin(whole).dtype), {tiles.rows, tiles.width},
                      graph.lengths().fixed(ceil_div(tiles.columns, tiles.width)));
}

std::optional<ColumnTiles> tiles_for(Builder& graph, const Stream& in, int64_t columns) {
  constexpr int64_t kFewestRows = 32;  // that chunks of whole rows need room for
  const int64_t rows = graph.lengths().known(in.length).value_or(0) * in.frame_size() / columns;
  if (columns <= kHugeRow || rows == 0) return std::nullopt;
  const bool is_cheap = can_gather(graph, in) && cost_of_a_run(graph, in) < kRunOnADisk;
  if (!is_cheap && kFewestRows * bytes_of(in.dtype(), columns) <= room_for_tiles(graph.site(), 1))
    return std::nullopt;
  const int64_t ample =
      std::max(bytes_of(in.dtype(), kWideRow), static_cast<int64_t>(16 * cost_of_a_run(graph, in)));
  const int64_t width = tile_width(graph, in.dtype(), rows, columns, is_cheap ? ample : MiB);
  return width >= kWideRow ? std::optional{ColumnTiles{rows, columns, width}} : std::nullopt;
}

std::optional<Stream> down_columns(Builder& graph, const Stream& in,
                                   const std::function<Stream(const Stream&)>& operation) {
  constexpr double kBytesOfAResult = 8;
  std::optional<ColumnTiles> tiles = tiles_for(graph, in, in.frame_size());
  // If another op reads the result, it is spilled, which should stay in memory.
  if (!tiles || spills_to_disk(graph.site(),
                               kBytesOfAResult * static_cast<double>(tiles->rows * tiles->columns)))
    return std::nullopt;
  // A result from a file mostly goes to one, which is slow to take short runs.
  if (!graph.is_seekable(in) || !graph.origin(in).source->exposed())
    tiles->width = std::max(tiles->width, tile_width(graph, in.dtype(), tiles->rows, tiles->columns,
                                                     bytes_of(in.dtype(), 8 * kWideRow)));
  const Stream results = graph.materialize(operation(in_tiles(graph, in, *tiles)));
  tiles->rows = results.frame[0];
  return graph.scatter(results, runs_of(*tiles, results.dtype()), in.frame,
                       graph.lengths().fixed(tiles->rows));
}

}  // namespace flowrun
