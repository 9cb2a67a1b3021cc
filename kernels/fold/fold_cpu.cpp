#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/fold/fold_parts.hpp"
#include "kernels/fold/lanes.hpp"
#include "runtime/base/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fold/fold_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/fold/vector_folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {

template <class Monoid>
class Folder {
  using In = typename Monoid::In;
  using Leaf = typename Monoid::Leaf;
  using Partial = typename Monoid::Partial;
  using Out = typename Monoid::Out;

  // Narrow rows are laid side by side up to this width, so that they fill vectors.
  static constexpr i64 kWidth = 64;
  // Wider rows than this are computed one at a time, in strips of a tile.
  static constexpr i64 kWide = 256;
  static constexpr i64 kRowsAhead = 2;  // of a strip, that are being fetched
  // Groups of fewer values than this are folded many at a time.
  static constexpr i64 kShort = 16;
  static constexpr i64 kShortAtOnce = 256;  // which a leaf has room for

 public:
  explicit Folder(const FoldCall& call)
      : call_{call},
        columns_{call.pieces.columns},
        strip_{std::min<i64>(columns_, CpuProgram::kTile)},
        tree_{strip_},
        computed_(std::max<i64>(CpuProgram::kTile,
                                columns_ > kWide ? 0 : call.pieces.leaf_rows * columns_)),
        end_{call.pieces.end_row(call.range.end - 1, call.frames) * columns_} {}

  bool run() {
    const monoid::Pieces pieces = call_.pieces;
    const i64 total_rows = call_.frames * pieces.rows_per_frame;
    const i64 done = fold_short_groups(total_rows);
    i64 row = pieces.first_row(call_.range.begin + done);
    i64 period_end = round_down(row, pieces.period) + pieces.period;
    for (i64 item = done * columns_; item < call_.range.size() * columns_; item += columns_) {
      const i64 end = std::min({row + pieces.piece_rows, period_end, total_rows});
      for (i64 column = call_.columns.begin; column < call_.columns.end; column += strip_) {
        const i64 count = std::min(strip_, call_.columns.end - column);
        for (i64 first = row; first < end; first += pieces.leaf_rows) {
          const i64 rows = std::min(pieces.leaf_rows, end - first);
          if (columns_ > kWide) {
            fold_strip(first, column, rows, count, tree_.next());
          } else {
            fold_leaf(values(first * columns_, rows * count), first, rows, count, tree_.next());
          }
          tree_.push(count);
        }
        emit(tree_.take(count), item + column, count);
      }
      row = end;
      if (row == period_end) period_end += pieces.period;
    }
    return overflow_ != 0;
  }

 private:
  // Small leaves are computed many at a time.
  HWY_INLINE const In* values(i64 first, i64 count) {
    if (first < held_.begin || first + count > held_.end) {
      held_ = {first, first + std::max(count, std::min<i64>(CpuProgram::kTile, end_ - first))};
      data_ = static_cast<const In*>(call_.values.values(first, held_.size(), computed_.data()));
    }
    return data_ + (first - held_.begin);
  }

  // Each takes a lane. Returns how many of the pieces were such groups.
  i64 fold_short_groups(i64 total_rows) {
    const i64 rows = call_.pieces.piece_rows;
    if (!call_.finishes || columns_ > 1 || rows >= kShort || call_.pieces.period != rows) return 0;
    const i64 groups = std::min(call_.range.end, total_rows / rows) - call_.range.begin;
    Out* __restrict out = reinterpret_cast<Out*>(call_.out);
    u64 overflow = 0;
    for (i64 done = 0, count = 0; done < groups; done += count) {
      count = std::min(groups - done, kShortAtOnce);
      const i64 first = (call_.range.begin + done) * rows;
      const In* in = values(first, count * rows);
      lanes_.start(count);
      for (i64 row = 0; row < rows; ++row) lanes_.add(in + row, count, first + row, rows, rows);
      for (i64 k = 0; k < count; ++k)
        out[done + k] = Monoid::finish(Monoid::close(lanes_[k], rows), overflow);
    }
    overflow_ |= overflow;
    return groups;
  }

  HWY_INLINE void fold_strip(i64 first, i64 column, i64 rows, i64 count, Partial* __restrict out) {
    lanes_.start(count);
    for (i64 row = first; row < first + rows; ++row) {
      if (count < columns_) call_.values.prefetch((row + kRowsAhead) * columns_ + column, count);
      const auto* in = static_cast<const In*>(
          call_.values.values(row * columns_ + column, count, computed_.data()));
      lanes_.add(in, count, row);
    }
    for (i64 k = 0; k < count; ++k) out[k] = Monoid::close(lanes_[k], rows);
  }

  HWY_INLINE void fold_leaf(const In* __restrict in, i64 first_row, i64 rows, i64 columns,
                            Partial* __restrict out) {
    if constexpr (std::is_same_v<Monoid, monoid::ExactProduct<In>>) {
      fold_side_by_side(in, rows, columns, out);
    } else if (columns == 1) {
      *out = fold_column(in, first_row, rows);
    } else if constexpr (std::is_same_v<Monoid, monoid::ArgMax<In>>) {
      fold_few(in, first_row, rows, columns, out);
    } else {
      fold_side_by_side(in, rows, columns, out);
    }
  }

  static HWY_INLINE Partial fold_column(const In* __restrict in, i64 first_row, i64 rows) {
    if constexpr (std::is_base_of_v<monoid::Stats<In>, Monoid>) {
      return Monoid::close(stats_leaf(in, rows), rows);
    } else if constexpr (std::is_base_of_v<monoid::WideStats<In>, Monoid>) {
      return Monoid::close(wide_stats_leaf(in, rows), rows);
    } else if constexpr (std::is_same_v<Monoid, monoid::ArgMax<In>>) {
      const i64 best = first_greatest(in, rows);
      return {in[best], first_row + best};
    } else if constexpr (std::is_same_v<Monoid, monoid::Extreme<In, true>>) {
      return extreme_of<true>(in, rows);
    } else if constexpr (std::is_same_v<Monoid, monoid::Extreme<In, false>>) {
      return extreme_of<false>(in, rows);
    } else if constexpr (std::is_same_v<Monoid, monoid::Product<In>>) {
      return product_of(in, rows);
    } else if constexpr (std::is_floating_point_v<In>) {
      return Monoid::close(sum_of(in, rows), rows);
    } else {
      Leaf leaf = Monoid::start();  // the compiler may reorder sums of integers
      for (i64 row = 0; row < rows; ++row) leaf = Monoid::add(leaf, in[row]);
      return Monoid::close(leaf, rows);
    }
  }

  HWY_INLINE void fold_side_by_side(const In* __restrict in, i64 rows, i64 columns,
                                    Partial* __restrict out) {
    i64 side_by_side = 1;
    while (side_by_side * columns < kWidth && side_by_side * 16 <= rows) side_by_side *= 2;
    const i64 width = side_by_side * columns;
    if (width < 8) return fold_few(in, 0, rows, columns, out);
    lanes_.start(width);
    const i64 count = rows * columns;
    for (i64 first = 0; first < count; first += width)
      lanes_.add(in + first, std::min(width, count - first), 0);
    for (i64 lane = 0; lane < side_by_side; ++lane) {
      const i64 added =
          (rows - lane + side_by_side - 1) >> std::countr_zero(static_cast<u64>(side_by_side));
      for (i64 k = 0; k < columns; ++k) {
        const Partial partial = Monoid::close(lanes_[lane * columns + k], added);
        out[k] = lane == 0 ? partial : Monoid::merge(out[k], partial);
      }
    }
  }

  static HWY_INLINE void fold_few(const In* in, i64 first_row, i64 rows, i64 columns,
                                  Partial* out) {
    for (i64 k = 0; k < columns; ++k) {
      Leaf leaf = Monoid::start();
      for (i64 row = 0; row < rows; ++row)
        leaf = monoid::add<Monoid>(leaf, in[row * columns + k], first_row + row);
      out[k] = Monoid::close(leaf, rows);
    }
  }

  HWY_INLINE void emit(const Partial* partials, i64 item, i64 count) {
    if (!call_.finishes) {
      std::copy_n(partials, count, reinterpret_cast<Partial*>(call_.out) + item);
      return;
    }
    Out* out = reinterpret_cast<Out*>(call_.out) + item;
    u64 overflow = 0;
    for (i64 k = 0; k < count; ++k) out[k] = Monoid::finish(partials[k], overflow);
    overflow_ |= overflow;
  }

  const FoldCall& call_;
  i64 columns_;
  i64 strip_;
  MergeTree<Monoid, Scratch<Partial>> tree_;
  Lanes<Monoid> lanes_;
  Scratch<In> computed_;
  i64 end_;
  Range held_;
  const In* data_ = nullptr;
  u64 overflow_ = 0;
};

template <class Monoid>
bool fold_pieces(const FoldCall& call) {
  return Folder<Monoid>{call}.run();
}

CpuFold pick_fold(Fold kind, Reg type) {
  return visit_monoid(kind, type, []<class Monoid>(Monoid, const std::string&) -> CpuFold {
    return fold_pieces<Monoid>;
  });
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

CpuFold cpu_fold(Fold kind, Reg type) { return FLOWRUN_DISPATCH(pick_fold)(kind, type); }

}  // namespace flowrun
#endif
