#pragma once

#include "kernels/fold/fold.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// Fills in the labels and their number from a node's `group` and `groups`. `rows` is the node's
// input as `grouping` sees it. The job fails if a label is out of range.
void add_labels(const Node& node, const Stream& rows, Grouping& grouping);

}  // namespace flowrun
