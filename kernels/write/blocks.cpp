#include "kernels/write/blocks.hpp"

#include <numeric>

#include "kernels/common/tiled.hpp"
#include "kernels/common/views.hpp"
#include "kernels/permute/permute.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

using Run = GatheredSource::Run;

constexpr int64_t kAmple = 64 * MiB;
constexpr int64_t kStaysCached = 8 * MiB;

// The number of leading axes, from 1, after which blocks span the array.
size_t axes_cut(const Tiling& blocks) {
  size_t count = blocks.shape.size();
  while (count > 1 && blocks.tile[count - 1] == blocks.shape[count - 1]) --count;
  return count;
}

// Padding by gathering keeps a stream seekable, which may spare a pass.
Stream gathered_with_padding(Builder& graph, const Stream& rows, const Shape& own,
                             const Shape& wanted) {
  const auto runs = [=, item = bytes_of(graph.origin(rows).dtype, 1)](int64_t offset) {
    Run run{offset % item, 0};
    int64_t stride = item;
    int64_t own_stride = item;
    for (size_t axis = own.size(); axis-- > 0; stride *= wanted[axis], own_stride *= own[axis]) {
      const int64_t within = offset % (stride * wanted[axis]);
      if (within / stride >= own[axis]) return Run{Run::kZeros, stride * wanted[axis] - within};
      run.from += within / stride * own_stride;
      if (run.bytes == 0 && own[axis] != wanted[axis]) run.bytes = own[axis] * stride - within;
    }
    return run;
  };
  return graph.gather(rows, runs, {wanted.begin() + 1, wanted.end()},
                      graph.lengths().fixed(wanted[0]));
}

Stream padded_to_blocks(Builder& graph, Stream rows, const Tiling& blocks) {
  Shape whole = blocks.shape;
  for (size_t axis = 0; axis < whole.size(); ++axis)
    whole[axis] = round_up(whole[axis], blocks.tile[axis]);
  if (whole == blocks.shape) return rows;
  if (graph.is_seekable(rows) && graph.lengths().known(rows.length))
    return gathered_with_padding(graph, rows, blocks.shape, whole);
  for (int axis = 0; axis < std::ssize(whole); ++axis)
    rows = padded(graph, rows, axis, 0, whole[axis] - blocks.shape[axis]);
  return rows;
}

int64_t room_for_a_block(const Builder& graph) {
  constexpr int64_t kBlocksInMemory = 10;  // in and out, for a few chunks in flight
  return graph.site().grain.room.host / kBlocksInMemory;
}

// Whether blocks that are last cut along this axis can be read straight from where they lie.
bool has_long_runs(const Builder& graph, const Stream& rows, const Shape& block, size_t axis,
                   int64_t item_bytes) {
  return graph.is_seekable(rows) && !graph.is_on_disk(rows) && graph.lengths().known(rows.length) &&
         elements(std::span{block}.subspan(axis)) * item_bytes >= 64 * KiB;
}

// Of at most `most`. One that divides the count needs no padding, which is worth a smaller share.
int64_t even_share(int64_t count, int64_t most) {
  for (int64_t share = std::min(count, most); 2 * share > most; --share) {
    if (count % share == 0) return share;
  }
  return ceil_div(count, ceil_div(count, most));
}

Shape block_for(Builder& graph, const Stream& rows, const Tiling& tiles) {
  const int64_t room = room_for_a_block(graph);
  Shape block = tiles.shape;
  block[0] = std::clamp<int64_t>(block[0], 1, tiles.tile[0]);
  const bool is_known = graph.lengths().known(rows.length).has_value();
  if (tiles.shape[0] == 0 || (!is_known && block[0] > 1)) return block;
  for (size_t axis = 1; axis < block.size(); ++axis) {
    // A smaller block costs a pass, unless its bytes lie together or can be gathered.
    const bool is_free = elements(std::span{block}.first(axis)) == 1 || graph.is_seekable(rows);
    Shape narrower = block;
    narrower[axis] = std::min(block[axis], tiles.tile[axis]);
    const bool is_gathered = has_long_runs(graph, rows, narrower, axis, tiles.item_bytes);
    const int64_t most = std::min(room, is_gathered ? kStaysCached : is_free ? kAmple : room);
    if (times(elements(block), tiles.item_bytes) <= most) break;
    block = narrower;
    const int64_t fitting = most / times(elements(block), tiles.item_bytes);
    if (fitting == 0) continue;
    block[axis] *= even_share(tiles.tiles_along(axis), fitting);
    block[axis] = std::min(block[axis], tiles.shape[axis]);
    break;
  }
  return block;
}

// Each axis that is cut becomes two: which block, and where in it. The former move to the front.
Stream block_after_block(Builder& graph, const Stream& rows, const Tiling& blocks) {
  const int cut = static_cast<int>(axes_cut(blocks));
  if (cut == 1) return rows;
  if (has_long_runs(graph, rows, blocks.tile, cut - 1, blocks.item_bytes)) {
    return graph.gather(rows, Blocks::regular(blocks.shape, blocks.tile).runs(blocks.item_bytes),
                        blocks.tile, graph.lengths().fixed(blocks.count()));
  }
  const Stream whole = padded_to_blocks(graph, rows, blocks);
  Shape frame{blocks.tile[0]};
  std::vector<int> order{0};
  for (int axis = 1; axis < cut; ++axis) {
    frame.insert(frame.end(), {blocks.tiles_along(axis), blocks.tile[axis]});
    order.push_back(2 * axis);
  }
  frame.back() *= elements(std::span{blocks.tile}.subspan(cut));
  for (int axis = 0; axis < cut; ++axis) order.push_back(2 * axis + 1);
  const int bands = graph.lengths().scaled(whole.length, 1, blocks.tile[0]);
  return permuted(graph, reshaped(whole, frame, bands), order);
}

// Where the input is stored in tiles too, a box that is whole tiles of both needs no other part of
// it.
std::optional<Blocked> from_stored_tiles(Builder& graph, const Stream& rows, const Tiling& tiles) {
  const TiledSource* source = tiles_behind(graph, rows);
  if (source == nullptr || source->shape() != tiles.shape) return std::nullopt;
  const int64_t room = room_for_a_block(graph);
  if (source->largest_band() <= std::min(room, kAmple)) return std::nullopt;
  Tiling blocks = tiles;
  for (size_t axis = 0; axis < tiles.shape.size(); ++axis) {
    const int64_t own = std::min(tiles.tile[axis], tiles.shape[axis]);
    const int64_t stored = source->largest_cell(axis);
    blocks.tile[axis] = static_cast<int64_t>(
        std::min<Int128>(Int128{own} / std::gcd(own, stored) * stored, tiles.shape[axis]));
  }
  if (blocks.tile_bytes() > room) return std::nullopt;
  const auto stream = in_blocks(graph, rows, Blocks::regular(blocks.shape, blocks.tile));
  return stream ? std::optional{Blocked{*stream, blocks}} : std::nullopt;
}

}  // namespace

Blocked blocked(Builder& graph, const Stream& rows, const Tiling& tiles) {
  const std::optional<Blocked> ready = from_stored_tiles(graph, rows, tiles);
  const Stream computed = graph.materialize(ready ? ready->stream : rows);
  Builder::Site site = graph.site();
  site.place = Place::cpu;
  graph.move_to(site);
  if (ready) return {computed, ready->blocks};
  const Tiling blocks{tiles.shape, block_for(graph, computed, tiles), tiles.item_bytes};
  return {block_after_block(graph, computed, blocks), blocks};
}

}  // namespace flowrun
