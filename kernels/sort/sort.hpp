#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

struct SortBy {
  int64_t column = 0;  // the key's place in the flattened frame
  bool descending = false;
  std::optional<int64_t> limit{};
};

// A stable sort of real frames, with NaN last, in as few passes as the budgets allow.
Stream sorted(Builder& graph, const Stream& in, const SortBy& by);

}  // namespace flowrun
