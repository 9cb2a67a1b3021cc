#pragma once

#include "kernels/fold/fold.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// Fills in the labels and their number from a node's `group` and `groups`. `rows` is the node's
// input as `grouping` sees it. The job fails if a label is out of range.
void add_labels(const Node& node, const Stream& rows, Grouping& grouping);

// The same within frames, where `reduced` is the shape of a period. Negative labels are left out.
void add_labels_within_frames(const Node& node, const Stream& rows, const Shape& reduced,
                              Grouping& grouping);

// The label of each element of the rows.
Expr label_of_each(Builder& graph, const Grouping& grouping);

}  // namespace flowrun
