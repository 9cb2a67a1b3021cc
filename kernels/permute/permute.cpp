// Any permutation is a series of swaps of rows and columns. A swap that is too large for a chunk
// gathers tiles of whole columns, or scatters tiles of whole rows. Where both would take short
// runs, a pass first joins groups of rows, so that the next one swaps fewer rows of longer items.
#include "kernels/permute/permute.hpp"

#include <cmath>
#include <numeric>

#include "kernels/common/room.hpp"
#include "kernels/common/views.hpp"
#include "kernels/permute/tile_step.hpp"

namespace flowrun {
namespace {

using Run = GatheredSource::Run;

// How many bytes a read should take in one piece.
struct Reads {
  int64_t least;
  int64_t wanted;
};

// The size of the fewest parts that have at most `most` each, so that the last needs little
// padding.
int64_t even_share(int64_t count, int64_t most) { return ceil_div(count, ceil_div(count, most)); }

// Matrices whose entries are items of some elements. It ends as [count][columns][width].
class Swap {
 public:
  Swap(Builder& graph, const Stream& in, int64_t count)
      : graph_{graph},
        flat_{reshaped(in, {}, graph.lengths().fixed(count * in.frame_size()))},
        element_bytes_{bytes_of(in.dtype(), 1)},
        count_{count},
        rows_{in.frame[0]},
        columns_{in.frame[1]},
        item_{in.frame[2]},
        width_{rows_ * item_} {
    constexpr int64_t kBuffers = int64_t{4} * kTilesInFlight;
    const auto [device, host] = graph.site().grain.room;
    const int64_t room = graph.site().place == Place::cuda ? std::min(device, host) : host;
    most_ = std::min(room / kBuffers, 512 * MiB);
    spills_to_disk_ = spills_to_disk(graph.site(), static_cast<double>(count * matrix_bytes()));
  }

  Stream run() && {
    for (;;) {
      if (matrix_bytes() <= std::min(most_, kAmpleTile)) return tiled(rows_, columns_, width_);
      const auto [least, wanted] = reads(is_slow());
      if (item_bytes() >= least) return gathered();
      const int64_t line = std::max({least, std::min(wanted, kAmpleTile / rows_),
                                     graph_.site().grain.preferred * element_bytes_ / rows_});
      const int64_t across =
          std::clamp<int64_t>(std::min(line, most_ / rows_) / item_bytes(), 1, columns_);
      const bool can_gather = across == columns_ || graph_.is_seekable(flat_);
      if (can_gather && rows_ * std::min(least, row_bytes()) <= most_)
        return tiled(rows_, even_share(columns_, across), width_);
      if (std::min(most_, kAmpleTile) / columns_ >= std::max(kLongWrite, 2 * item_bytes()))
        return scattered();
      join_rows(least);
    }
  }

 private:
  static constexpr int64_t kAmpleTile = 64 * MiB;
  static constexpr int64_t kLongWrite = 64 * KiB;

  int64_t item_bytes() const { return item_ * element_bytes_; }
  int64_t row_bytes() const { return columns_ * item_bytes(); }
  int64_t matrix_bytes() const { return rows_ * row_bytes(); }

  bool is_slow() const {
    if (!graph_.is_seekable(flat_) || graph_.origin(flat_).spill) return spills_to_disk_;
    return graph_.is_on_disk(flat_);
  }

  Reads reads(bool from_disk) const {
    const Reads reads = from_disk ? Reads{kRunOnADisk, MiB} : Reads{4 * KiB, 32 * KiB};
    return {std::min(reads.least, most_ / 64), reads.wanted};
  }

  // Two passes with tiles of t bytes read the spill in pieces of t * t / matrix bytes.
  void join_rows(int64_t least_read) {
    constexpr int64_t kWorthAPass = 16;
    const auto wanted = static_cast<double>(reads(spills_to_disk_).wanted);
    const auto ample =
        static_cast<int64_t>(std::min(std::sqrt(wanted * static_cast<double>(matrix_bytes())),
                                      wanted * static_cast<double>(columns_)));
    const int64_t tile = std::clamp(ample, kWorthAPass * least_read, most_);
    const bool whole_rows = tile / row_bytes() >= kWorthAPass;
    if (whole_rows || graph_.is_seekable(flat_)) {
      const int64_t across = whole_rows ? columns_ : least_read / item_bytes();
      const int64_t down = even_share(rows_, tile / (across * item_bytes()));
      flat_ = tiled(down, across, down * item_);
      rows_ = ceil_div(rows_, down);
      item_ *= down;
    }
    flat_ = graph_.spill(flat_);
  }

  // Swaps each group of `down` rows, `across` columns at a time. The columns of all groups count as
  // one series, so only the very last tile is narrow.
  Stream tiled(int64_t down, int64_t across, int64_t width) {
    const int64_t groups = ceil_div(rows_, down);
    const int64_t all_columns = count_ * groups * columns_;
    Stream tiles = flat_;
    if (across < columns_ || (count_ > 1 && rows_ % down != 0)) {
      flat_ = graph_.seekable(flat_);
      const int64_t item = bytes_of(graph_.origin(flat_).dtype, item_);
      const auto runs = [=, count = count_, rows = rows_, row = columns_ * item,
                         line = across * item](int64_t offset) {
        const int64_t within = offset % line;
        const int64_t along = offset / line / down * line + within;
        const int64_t matrix = along / row / groups;
        const int64_t first_row = along / row % groups * down;
        const int64_t r = first_row + offset / line % down;
        const int64_t bytes = std::min(line - within, row - along % row);
        if (matrix >= count || r >= rows) return Run{Run::kZeros, bytes};
        const int64_t more_rows = line == row ? std::min(first_row + down, rows) - r - 1 : 0;
        return Run{(matrix * rows + r) * row + along % row, bytes + more_rows * row};
      };
      tiles = graph_.gather(flat_, runs, {},
                            graph_.lengths().fixed(round_up(all_columns, across) * down * item_));
    }
    return swapped_tiles(graph_, tiles, {down, across, item_, width}, {},
                         graph_.lengths().fixed(all_columns * width));
  }

  // With few columns, each tile of whole rows gives long pieces of the result.
  Stream scattered() {
    const int64_t tile = std::min(
        {most_, kAmpleTile,
         std::max(4 * kLongWrite * columns_, graph_.site().grain.preferred * element_bytes_)});
    const int64_t down = even_share(rows_, tile / row_bytes());
    const auto runs = [columns = columns_, groups = ceil_div(rows_, down),
                       piece = down * item_bytes(),
                       width = width_ * element_bytes_](int64_t offset) {
      const int64_t group = offset / piece / columns;
      const int64_t along = group % groups * piece + offset % piece;
      const int64_t bytes = piece - offset % piece;
      if (along >= width) return Run{Run::kZeros, bytes};
      return Run{(group / groups * columns + offset / piece % columns) * width + along,
                 std::min(bytes, width - along)};
    };
    return graph_.scatter(tiled(down, columns_, down * item_), runs, {},
                          graph_.lengths().fixed(count_ * columns_ * width_));
  }

  // Items this long are read straight into their places.
  Stream gathered() {
    flat_ = graph_.seekable(flat_);
    const DType stored = graph_.origin(flat_).dtype;
    const auto runs = [rows = rows_, columns = columns_, item = bytes_of(stored, item_),
                       width = bytes_of(stored, width_)](int64_t offset) {
      const int64_t within = offset % width;
      const int64_t row = offset / width / columns * rows + within / item;
      return Run{(row * columns + offset / width % columns) * item + within % item,
                 std::min(item - within % item, width - within)};
    };
    return graph_.gather(flat_, runs, {}, graph_.lengths().fixed(count_ * columns_ * width_));
  }

  Builder& graph_;
  Stream flat_;
  int64_t element_bytes_;
  int64_t count_;
  int64_t rows_;
  int64_t columns_;
  int64_t item_;
  int64_t width_;
  int64_t most_;  // bytes in a tile
  bool spills_to_disk_;
};

// `order` lists the frame's axes, from 1.
Stream within_frames(Builder& graph, const Stream& in, const std::vector<int>& order) {
  constexpr int64_t kStaysInCache = 256;
  Shape frame;
  for (const int axis : order) frame.push_back(in.frame[axis - 1]);
  if (std::ranges::is_sorted(order)) return reshaped(in, frame, in.length);
  if (in.frame_size() <= kStaysInCache) return transposed(graph, in, order);

  // The leading axes that stay together are the rows. The others are put in order first.
  const auto first = std::ranges::find(order, 1) - order.begin();
  int leading = 1;
  while (first + leading < std::ssize(order) && order[first + leading] == leading + 1) ++leading;
  std::vector<int> others;
  for (const int axis : order) {
    if (axis > leading) others.push_back(axis - leading);
  }
  const int64_t rows = elements(std::span{in.frame}.first(leading));
  const int64_t columns = elements(std::span{frame}.first(first));
  const int64_t item = in.frame_size() / rows / columns;
  const Stream inner = within_frames(graph,
                                     reshaped(in, {in.frame.begin() + leading, in.frame.end()},
                                              graph.lengths().scaled(in.length, rows)),
                                     others);
  const Stream matrices = reshaped(inner, {rows, columns, item}, in.length);
  const std::optional<int64_t> count = graph.lengths().known(in.length);
  if (rows == 1 || columns == 1) return reshaped(matrices, frame, in.length);
  if (!count)
    return swapped_tiles(graph, matrices, {rows, columns, item, rows * item}, frame, in.length);
  return reshaped(Swap{graph, matrices, *count}.run(), frame, in.length);
}

}  // namespace

Stream permuted(Builder& graph, const Stream& in, const std::vector<int>& order) {
  if (order[0] == 0) return within_frames(graph, in, {order.begin() + 1, order.end()});
  const int64_t frames = graph.lengths().guess(in.length);
  if (frames == 0) throw InputError{"this leaves the frames empty, since axis 0 has no entries"};
  std::vector<int> shifted = order;
  for (int& axis : shifted) ++axis;
  const Stream out = within_frames(
      graph, reshaped(in, concat({frames}, in.frame), graph.lengths().fixed(1)), shifted);
  return reshaped(out, {out.frame.begin() + 1, out.frame.end()},
                  graph.lengths().fixed(out.frame[0]));
}

Stream moved_axis(Builder& graph, const Stream& in, int from, int to) {
  std::vector<int> order(in.frame.size() + 1);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permuted(graph, in, order);
}

}  // namespace flowrun
