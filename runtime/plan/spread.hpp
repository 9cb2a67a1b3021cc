#pragma once

#include "runtime/plan/segment.hpp"

namespace flowrun {

// Chunks with buffers this large are few, so all cores share the work of each.
inline constexpr int64_t kLargeBuffer = int64_t{16} << 20;

// An instance's CPU kernel. Where it can, idle cores take over parts of a long launch.
Kernel spread_kernel(const Graph& graph, const Segment& segment, const Instance& instance);

// About how many cores one chunk can then keep busy.
double cores_for_a_chunk(const Graph& graph, const Segment& segment);

}  // namespace flowrun
