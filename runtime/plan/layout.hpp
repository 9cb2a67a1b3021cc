#pragma once

#include "runtime/job/settings.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

// Gives a segment chunks of about `ticks`, and places the buffers of one chunk in a slot.
void lay_out(const Graph& graph, Segment& segment, int64_t ticks, Transfer transfer);

// The fewest ticks that hold a whole number of every granule and period, or kMaxElements.
int64_t common_period(const Graph& graph, const Segment& segment);

struct BytesPerTick {
  double read = 0;
  double written = 0;
  double widest = 0;  // of any one instance
};
BytesPerTick bytes_per_tick(const Graph& graph, const Segment& segment);
double additions_per_tick(const Graph& graph, const Segment& segment);
// The bytes that it moves or, if that takes longer, its arithmetic in the same measure.
double work_per_tick(const Graph& graph, const Segment& segment);

}  // namespace flowrun
