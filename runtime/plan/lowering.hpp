#pragma once

#include "runtime/plan/wiring.hpp"

namespace flowrun {

struct LoweringChoices {
  Place place;  // of nodes that name no device
  Grain cpu_grain;
  Grain cuda_grain;
  std::set<const TiledArray*> in_order{};  // for the Graph

  bool operator==(const LoweringChoices&) const = default;
};

// Has each op add its node to a graph.
Graph lower(const JobSpec& job, const Wiring& wiring, const LoweringChoices& choices,
            LoweringState& lowering);

// The setting, or else the folder of the first output that is a file, or else a temporary one.
std::string scratch_folder(const Settings& settings, const LoweringState& lowering);

// Refuses outputs that are also inputs, or each other.
void check_paths(const LoweringState& lowering);

}  // namespace flowrun
