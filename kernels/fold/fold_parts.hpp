// What the fold's lowering, its CPU kernel and its merging on the host share.
#pragma once

#include <type_traits>
#include <vector>

#include "kernels/fold/fold.hpp"
#include "kernels/fold/monoids.hpp"
#include "runtime/expr/evaluator.hpp"

namespace flowrun {

// Calls visit(Monoid{}, its name as CUDA source).
template <class Visit>
auto visit_monoid(Fold kind, Reg type, Visit visit) {
  using namespace monoid;
  const auto on = [&]<class T>(T) {
    const auto named = [&](const char* pattern) {
      return fmt::format(fmt::runtime(pattern), name_of(type));
    };
    if (kind == Fold::min) return visit(Extreme<T, false>{}, named("Extreme<{}, false>"));
    if (kind == Fold::max) return visit(Extreme<T, true>{}, named("Extreme<{}, true>"));
    if (kind == Fold::argmax) return visit(ArgMax<T>{}, named("ArgMax<{}>"));
    if (kind == Fold::prod) {
      if constexpr (std::is_floating_point_v<T>) {
        return visit(Product<T>{}, named("Product<{}>"));
      } else {
        return visit(ExactProduct<T>{}, named("ExactProduct<{}>"));
      }
    }
    if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
      if (kind == Fold::variance) return visit(WideVariance<T>{}, named("WideVariance<{}>"));
      if (kind == Fold::stats) return visit(WideStats<T>{}, named("WideStats<{}>"));
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == Fold::variance) return visit(Variance<T>{}, named("Variance<{}>"));
      if (kind == Fold::stats) return visit(Stats<T>{}, named("Stats<{}>"));
      if (kind == Fold::mean) return visit(Mean<T>{}, named("Mean<{}>"));
      return visit(Sum<T, f64>{}, named("Sum<{}, f64>"));
    } else if constexpr (std::is_signed_v<T>) {
      return visit(ExactSum<T>{}, named("ExactSum<{}>"));
    } else {
      return visit(Sum<T, T>{}, named("Sum<{0}, {0}>"));
    }
  };
  switch (type) {
    case Reg::i32:
      return on(i32{});
    case Reg::i64:
      return on(i64{});
    case Reg::u64:
      return on(u64{});
    case Reg::f32:
      return on(f32{});
    default:
      return on(f64{});
  }
}

struct MonoidInfo {
  std::string name;
  int64_t leaf_bytes;
  int64_t partial_bytes;
  int64_t out_bytes;
};
MonoidInfo monoid_info(Fold kind, Reg type);

int count_pieces(Lengths& lengths, int frames, const monoid::Pieces& pieces);
// Defines kPieces.
std::string pieces_source(const monoid::Pieces& pieces);

// Merges each `per_group` rows of partials, or all if that is 0, into a row of results.
std::shared_ptr<SerialHostStage> make_merger(Fold kind, Reg type, int64_t columns,
                                             int64_t per_group, bool needs_values);

// Which rows some outputs need, if each piece has a granule of them. Pieces that don't divide their
// period count single rows, and others count whole pieces.
Reach reach_of(const monoid::Pieces& pieces, int64_t granule);
int64_t rows_in_a_block(const monoid::Pieces& pieces);

DType folded_dtype(Fold kind, Reg type);
bool may_overflow(Fold kind, Reg type);

// A frame for each piece, with a partial for each label and column, or a result if it is a period.
monoid::Pieces pieces_by_label(const Stream& in, const Grouping& grouping);
Stream folded_by_label(Builder& graph, const Stream& in, Fold kind, const Grouping& grouping);

// Merges rows of partials along the binary tree over their positions, as a binary counter carries.
// Any run of 2^k rows that starts at a multiple of 2^k is a subtree, so it may be merged
// beforehand.
// `Row` owns an array of partials.
template <class Monoid, class Row>
class MergeTree {
 public:
  using Partial = typename Monoid::Partial;

  explicit MergeTree(int64_t columns) : columns_{columns} {}

  bool empty() const { return rows_ == 0; }
  u64 rows() const { return rows_; }

  // Where the next row goes before `push`.
  Partial* next() {
    if (depth_ == stack_.size()) stack_.emplace_back(columns_);
    return stack_[depth_].data();
  }

  FLOWRUN_INLINE void push(int64_t count) {
    ++depth_;
    for (u64 carry = rows_++; (carry & 1) != 0; carry >>= 1) merge_top(count);
  }

  // The merge of all rows. The tree is then empty.
  FLOWRUN_INLINE const Partial* take(int64_t count) {
    while (depth_ > 1) merge_top(count);
    depth_ = rows_ = 0;
    return stack_[0].data();
  }

 private:
  FLOWRUN_INLINE void merge_top(int64_t count) {
    --depth_;
    Partial* __restrict left = stack_[depth_ - 1].data();
    const Partial* __restrict right = stack_[depth_].data();
    for (int64_t k = 0; k < count; ++k) left[k] = Monoid::merge(left[k], right[k]);
  }

  int64_t columns_;
  std::vector<Row> stack_;
  size_t depth_ = 0;
  u64 rows_ = 0;
};

// Folds some columns of a range of pieces into rows of Partial or, if it `finishes`, of Out.
struct FoldCall {
  const monoid::Pieces& pieces;
  Range range;
  Range columns;
  i64 frames;
  bool finishes;
  Evaluator& values;
  u8* out;
};
inline constexpr int64_t kLeafValues = 1 << 15;  // at most, unless the rows are wide

using CpuFold = bool (*)(const FoldCall&);  // returns whether a result overflowed
CpuFold cpu_fold(Fold kind, Reg type);

}  // namespace flowrun
