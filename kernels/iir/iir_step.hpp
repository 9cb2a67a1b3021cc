#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// Rows of `columns` values are filtered in blocks. A block's state is [2 * sections, columns].
struct IirShape {
  enum class Task : std::uint8_t {
    whole,     // gives the rows, and each block starts from rest
    ends,      // gives each block's last state, had it started from rest
    continued  // gives the rows, and each block starts from the true last state of the one before
  };

  // The two ways of a zero-phase filter start as if the first row that they meet had always been
  // there. Backward, "first", "last" and "before" are as the filter meets the rows.
  enum class Way : std::uint8_t { from_rest, forward, backward };

  Task task;
  Way way;
  int64_t sections;
  int64_t columns;
  int64_t block;

  int64_t block_values() const { return times(block, columns); }
  int64_t state_values() const { return times(2 * sections, columns); }
  bool is_backward() const { return way == Way::backward; }
  // The blocks that a range of the output touches.
  Range blocks(const Buffer& out) const {
    const int64_t each = task == Task::ends ? state_values() : block_values();
    return {out.begin / each, ceil_div(out.end, each)};
  }
};

// The inputs are the rows, a table of Section and, to continue, the states.
std::shared_ptr<Step> make_iir_step(Builder& graph, const IirShape& shape, const Stream& in,
                                    const Stream& sections, const Stream* states = nullptr);

void iir_on_cpu(const IirShape& shape, Reg type, const Launch& launch);

}  // namespace flowrun
