#pragma once

#include "runtime/plan/graph.hpp"

namespace flowrun {

// Where tiles are put together only to be written, and the sinks take bytes in any order, sends the
// tiles straight there and drops the spill.
void scatter_into_sinks(Graph& graph);

}  // namespace flowrun
