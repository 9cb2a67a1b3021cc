// Elements that are picked by computed positions.
#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// The element of `table` that lies `offset` after first.at(i), for each flat index i. It must be
// one of the `span` from there. If `first` stands still, those stay resident.
Number looked_up(Builder& graph, const Stream& table, const Access& first, int64_t span,
                 const Expr& offset);

// np.take along an axis of the frame. The `entries` have no stream axis, and are all in range.
Stream taken_within_frames(Builder& graph, const Stream& in, int axis, const Stream& entries);

// Constants, as a list with no stream axis.
Stream integer_table(Builder& graph, std::span<const int64_t> numbers);

// The elements of a frame that one entry of an axis has.
inline int64_t elements_after(const Shape& frame, int axis) {
  return elements(std::span{frame}.subspan(axis));
}

// Whether an axis of the frame, with those after it, is too much for a chunk to hold.
bool is_too_long_to_hold(const Builder& graph, const Stream& in, int axis, int64_t size);

}  // namespace flowrun
