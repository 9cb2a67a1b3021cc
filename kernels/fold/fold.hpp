#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// `argmax` gives a row, counted from the stream's start.
enum class Fold : std::uint8_t { sum, mean, min, max, stats, variance, argmax, prod };

// A real stream seen as rows of `columns` values, and the groups of rows that are folded. Groups
// start afresh every `period` rows, so the last before that may be short. No `group` means all
// rows. With `labels`, one int32 for each row, those are sorted into `groups`, or into none by -1.
// Each `period` then has groups of its own, and labels with no stream axis serve every period.
struct Grouping {
  int64_t columns;
  int64_t group = 0;
  int64_t period = 0;  // by default, `group`
  std::optional<Stream> labels{};
  int64_t groups = 1;
  bool is_held = false;  // a chunk has whole groups anyway
  // If the columns are some of so many, which fix the order of additions. See `adds_alike`.
  int64_t all_columns = 0;
};

// Whether some of the columns can be folded with the bits that all of them would give.
inline bool adds_alike(int64_t columns, int64_t all_columns) {
  constexpr int64_t kNeverSideBySide = 64;
  return columns == all_columns || columns >= kNeverSideBySide;
}

// One frame of [columns] for each group, or one of [groups * columns] for labels, in the type that
// the fold accumulates in. `stats` has a monoid::Summary for each column, as six words of that
// type, `variance` a monoid::Spread, and `prod` of floats a monoid::FloatProduct. The result
// doesn't depend on chunks or grain.
Stream fold(Builder& graph, const Stream& in, Fold kind, const Grouping& grouping);

// The narrowest register that folds and scans take these values in.
inline Reg register_to_fold(const Stream& in) {
  return std::max(in.value.re->type, in.dtype() == DType::uint64 ? Reg::u64 : Reg::i32);
}

// The fold of every element: a scalar, or the row of `stats`.
Stream fold_all(Builder& graph, const Stream& in, Fold kind);

}  // namespace flowrun
