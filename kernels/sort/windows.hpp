#pragma once

#include "kernels/sort/sort_step.hpp"

namespace flowrun::sort {

// Sorted runs of equal length, in frames.
struct Runs {
  int64_t size;
  int64_t stride;  // the last key of every so many frames is a sample; a power of two
};

// Spills the runs, and gives the windows from which the next pass sorts `blocks`. A window is one
// piece of each run of its group.
Stream windows_of(Builder& graph, const Stream& in, const Order& order, const Runs& runs,
                  const Blocks& blocks);

}  // namespace flowrun::sort
