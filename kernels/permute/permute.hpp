#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// x.transpose(order) of any size, where axis 0 is the stream's. If that axis moves, its length must
// be known.
Stream permuted(Builder& graph, const Stream& in, const std::vector<int>& order);

// np.moveaxis, likewise.
Stream moved_axis(Builder& graph, const Stream& in, int from, int to);

}  // namespace flowrun
