// t[k] in a formula, where the indices are computed. With one for each axis of a frame, they pick
// from the frame at hand. With one more, the input is a table, and the first counts its frames.
#pragma once

#include "runtime/expr/formula.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// Whether it is a subscript that depends on one of these inputs, on the position or on chance.
bool is_lookup(const Formula& part, std::span<const std::string> inputs);
inline bool indexes_frames(const Stream& in, const Formula& lookup) {
  return lookup.args.size() == in.frame.size() + 2;
}
bool uses_axes_of_frames(const Formula& part);

// Refuses a lookup that has the wrong number of indices, or whose table has no known length.
void require_indices(const Builder& graph, const Stream& in, const Formula& lookup);

// The entry of `in` at these indices, for each element of the grid.
Number entry_at(Builder& graph, const Stream& in, std::span<const Number> indices,
                const Stream& grid);

}  // namespace flowrun
