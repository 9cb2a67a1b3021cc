#pragma once

#include "runtime/job/settings.hpp"
#include "runtime/plan/builder.hpp"
#include "runtime/plan/team.hpp"
#include "runtime/plan/tiers.hpp"

namespace flowrun {

// The pinned pieces through which each thread uploads.
struct StagingPlan {
  static constexpr int kPiecesPerThread = 2;
  int threads = 0;
  int64_t piece_bytes = 0;
  int64_t overhang = 0;  // room after each, for the rest of a stored tile that starts within it

  int64_t bytes() const { return (piece_bytes + overhang) * threads * kPiecesPerThread; }
};

struct Sizing {
  Footprint peak;       // of any pass, staging and tiers included
  StagingPlan staging;  // of each GPU
  std::vector<TierPlan> tiers{};
};

// Chooses each segment's chunk and slots: the fastest that keep every pass within `limits`, or else
// the smallest there are.
Sizing size_segments(const Graph& graph, std::span<Segment> segments, const Settings& settings,
                     const Team& team, Footprint limits);

Grain grain_for(Place place, const Settings& settings, Footprint limits);

}  // namespace flowrun
