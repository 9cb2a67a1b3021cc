#pragma once

#include "kernels/sort/order.hpp"
#include "runtime/store/host_stage.hpp"

namespace flowrun::sort {

// Takes sorted lists of `limit` frames, of which the last may be shorter, and in the end gives the
// first `limit` of them all. It holds twice as many.
std::shared_ptr<SerialHostStage> best_frames(const Order& order, int64_t limit);

}  // namespace flowrun::sort
