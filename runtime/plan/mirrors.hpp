#pragma once

#include "runtime/plan/segment.hpp"

namespace flowrun {

// GPU memory for the chunks of a source that several segments upload.
struct MirrorPlan {
  int64_t parts;
  int64_t part_bytes;

  int64_t bytes() const { return parts * part_bytes; }
};

// Those that fit in `room` together. It points the segments' instances to them.
std::vector<MirrorPlan> plan_mirrors(const Graph& graph, std::span<Segment> segments, int64_t room);

}  // namespace flowrun
