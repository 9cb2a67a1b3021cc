#pragma once

#include "runtime/plan/segment.hpp"

namespace flowrun {

// Bytes that stay on the GPU between segments.
struct TierPlan {
  std::shared_ptr<DeviceTier> tier;
  int value;       // that is read from it
  int output;      // that fills it, or -1 if it keeps what was uploaded
  Range passes;    // from the first that uses it to the last
  int64_t wanted;  // more than its capacity, if the rest must stay with the host
  int64_t offset;  // in the memory that all tiers share

  int64_t end() const { return offset + tier->capacity(); }
};

// Gives `room` to the smallest first, and points the segments' instances and drains to their tiers.
std::vector<TierPlan> plan_tiers(const Graph& graph, std::span<Segment> segments, int64_t room);
int64_t memory_of(std::span<const TierPlan> tiers);

}  // namespace flowrun
