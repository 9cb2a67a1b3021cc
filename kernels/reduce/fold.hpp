#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

enum class Fold : std::uint8_t { sum, mean, min, max, stats };

// A real stream seen as rows of `columns` values, and the groups of rows that are folded. Groups
// start afresh every `period` rows, so the last before that may be short. No `group` means all
// rows.
struct Grouping {
  int64_t columns;
  int64_t group = 0;
  int64_t period = 0;  // by default, `group`
};

// One frame of [columns] for each group, in the type that the fold accumulates in; for `stats`, of
// six values for each column. The result doesn't depend on chunks or grain.
Stream fold(Builder& graph, const Stream& in, Fold kind, Grouping grouping);

// The fold of every element: a scalar, or the record of `stats`.
Stream fold_all(Builder& graph, const Stream& in, Fold kind);

}  // namespace flowrun
