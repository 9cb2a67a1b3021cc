#include "kernels/reduce/by_blocks.hpp"

#include "kernels/common/tiled.hpp"
#include "kernels/common/views.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {

std::optional<Stream> tile_by_tile(Builder& graph, const Stream& in, int axis,
                                   const Reducer& reduce) {
  constexpr int64_t kFewestRows = 64;  // for results that are small beside their tiles
  const TiledSource* source = tiles_behind(graph, in);
  if (source == nullptr) return std::nullopt;
  const Blocks tiles = blocks_of(*source, {}, 0);
  const Shape& tile = tiles.frame();
  const int64_t count = tiles.along(axis);
  const bool is_large = elements(tile) >= graph.site().grain.preferred;
  if (graph.site().place != Place::cpu || !is_large || count == 1 || tile[axis] < kFewestRows ||
      count * tile[axis] != source->shape()[axis] || tile.size() == 1)
    return std::nullopt;
  const std::optional<Stream> values = in_blocks(graph, in, tiles);
  if (!values) return std::nullopt;
  const Stream partials = reduce(*values, {.columns = elements(std::span{tile}.subspan(axis + 1)),
                                           .group = tile[axis],
                                           .is_held = true});
  int64_t columns = elements(tile) / tile[axis];
  for (size_t later = axis + 1; later < tile.size(); ++later) columns *= tiles.along(later);
  const int rows = graph.lengths().fixed(tiles.count() * elements(tile) / tile[axis] / columns);
  std::vector<Blocks::Edges> kept = tiles.edges();
  kept.erase(kept.begin() + axis);
  // Without a ring between them, a chunk would need all the tiles of a group.
  const Stream held = reshaped(graph.cache_if_costly(partials), {columns}, rows);
  return from_blocks(graph, reduce(held, {columns, count}), Blocks{std::move(kept)});
}

std::optional<Stream> by_blocks(Builder& graph, const Stream& in, const std::vector<int>& axes,
                                bool needs_whole_groups, const Reducer& reduce) {
  constexpr int64_t kFewestRows = 16;  // that repay putting the results together
  constexpr int64_t kLargestSmallBand = 32 * MiB;
  constexpr int64_t kLargestHeld = 64 * MiB;
  const TiledSource* source = tiles_behind(graph, in);
  if (source == nullptr || axes.size() == source->shape().size()) return std::nullopt;

  // A block's axes, from 1, with those that are reduced brought together.
  std::vector<int> order;
  std::vector<int> after;
  int64_t rows = 1;
  for (int axis = 0; axis < std::ssize(source->shape()); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    (is_reduced || axis < axes[0] ? order : after).push_back(axis + 1);
    if (is_reduced) rows *= source->shape()[axis];
  }
  order.insert(order.end(), after.begin(), after.end());
  const auto columns_of = [&](const Shape& shape) {
    int64_t columns = 1;
    for (const int axis : after) columns *= shape[axis - 1];
    return columns;
  };
  const int64_t all_columns = columns_of(source->shape());

  int64_t bytes = 4 * graph.site().grain.preferred;
  const int64_t band = source->largest_band();
  const bool is_small = band <= std::min(2 * bytes, kLargestSmallBand);
  if (fits_a_chunk(graph, band) && (is_small || rows < kFewestRows)) return std::nullopt;
  Blocks blocks = blocks_of(*source, axes, bytes);
  while (!adds_alike(columns_of(blocks.frame()), all_columns))
    blocks = blocks_of(*source, axes, bytes *= 2);
  const TiledSource moved = source->in_blocks(blocks);
  // A block is all that such a segment holds, so it may be larger than a band.
  const bool can_hold = fits_a_chunk(graph, moved.block_bytes() * 2 / 3);
  const bool can_stream = !needs_whole_groups && std::ranges::is_sorted(order) &&
                          fits_a_chunk(graph, moved.largest_band());
  const bool is_better = moved.largest_band() < band || (needs_whole_groups && blocks.count() > 1);
  if (!is_better || !(can_hold || can_stream)) return std::nullopt;
  const std::optional<Stream> values = in_blocks(graph, in, blocks);
  if (!values) return std::nullopt;

  const Stream results = reduce(
      transposed(graph, *values, order),
      {.columns = columns_of(blocks.frame()),
       .group = rows,
       .period = rows,
       .is_held = can_hold && moved.block_bytes() <= std::max(kLargestHeld, moved.largest_band()),
       .all_columns = all_columns});
  std::vector<Blocks::Edges> kept = blocks.edges();
  for (size_t k = axes.size(); k-- > 0;) kept.erase(kept.begin() + axes[k]);
  return from_blocks(graph, results, Blocks{std::move(kept)});
}

Stream along_one_axis_first(Builder& graph, const Stream& in, const std::vector<int>& axes,
                            const Reducer& reduce) {
  const TiledSource* source = axes.size() > 1 ? tiles_behind(graph, in) : nullptr;
  if (source == nullptr || fits_a_chunk(graph, source->largest_band()) ||
      fits_a_chunk(graph, source->in_blocks(blocks_of(*source, axes, 0)).block_bytes()))
    return in;
  Shape shape = source->shape();
  const int longest = std::ranges::max(axes, {}, [&](int axis) { return shape[axis]; });
  const std::optional<Stream> shorter = by_blocks(graph, in, {longest}, false, reduce);
  if (!shorter) return in;
  shape[longest] = 1;
  return reshaped(*shorter, {shape.begin() + 1, shape.end()}, graph.lengths().fixed(shape[0]));
}

}  // namespace flowrun
