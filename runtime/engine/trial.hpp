#pragma once

#include "runtime/plan/graph.hpp"

namespace flowrun {

// Replaces the user's sinks with ones that keep nothing. What would go straight to a disk goes to a
// scratch file in `folder`, since the disk may be what sets the pace.
void stand_in_for_outputs(Graph& graph, const std::string& folder);

}  // namespace flowrun
