#pragma once

#include "runtime/plan/segment.hpp"

namespace flowrun {

struct Estimate {
  double cpu_seconds = 0;
  double cuda_seconds = 0;
};

// How long the segments that are on the CPU would take there, and on a GPU. It depends only on the
// job and the thread count, so `auto` chooses the same way every time.
Estimate estimate(const Graph& graph, std::span<const Segment> segments, int threads, int ranks);

}  // namespace flowrun
