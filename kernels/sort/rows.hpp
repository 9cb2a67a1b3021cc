// Sorting each line of an array on its own, as np.sort does.
#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

struct SortLines {
  bool descending = false;
  bool indices = false;            // gives each element's old place on the axis, as int64
  std::optional<int64_t> limit{};  // of the entries that are kept
};

// It is stable, and NaN comes last. On axis 0 the length must be known, unless frames are scalars.
Stream sorted_along(Builder& graph, const Stream& in, int axis, const SortLines& how);

// The rest is for frames of one axis, which a chunk holds whole.
bool can_sort_in_a_chunk(const Builder& graph, int64_t size);
Stream places_in_rows(Builder& graph, const Stream& rows, bool descending);
// np.take_along_axis(rows, places, 1)
Stream at_places(Builder& graph, const Stream& rows, const Stream& places);

// For a node that puts an axis in another order, or gives the places that would.
void describe_sorted(const Node& node, int axis, bool indices);

}  // namespace flowrun
