#pragma once

#include "runtime/io/io_mode.hpp"
#include "runtime/plan/tiers.hpp"

namespace flowrun {

// What one pass keeps for later ones, in a spill or a store.
struct Kept {
  int output;
  Range passes;  // from the one that writes it to the last that reads it
  int64_t bytes;
  bool known;  // if not, its bytes are a guess
};

struct Spilling {
  std::vector<Kept> kept;
  int64_t memory = 0;   // the most at any time
  int64_t scratch = 0;  // likewise, of what has a known size
};

// Gives `memory` to the smallest first, for what their tiers don't hold. Large spills that don't
// fit are told to bypass it, which changes how their segments must be laid out.
Spilling plan_spills(const Graph& graph, std::span<const Segment> segments,
                     std::span<const TierPlan> tiers, int64_t memory, IoMode mode);

// Throws InputError if the folder can't take the plan's scratch files.
void require_scratch(const Spilling& spilling, const std::string& folder);

}  // namespace flowrun
