#pragma once

#include "runtime/job/settings.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

// Given their capacities, chooses each instance's and drain's route and its place in a slot.
void place_buffers(const Graph& graph, Segment& segment, Transfer transfer);

}  // namespace flowrun
