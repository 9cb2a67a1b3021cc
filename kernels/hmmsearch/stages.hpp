#pragma once

#include "kernels/hmmsearch/findings.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun::hmm {

// Adds the search of the node's input with some of the models to its graph. The stream that it
// returns is empty, and ends once all their hits are among the findings.
Stream add_stages(const Node& node, const std::shared_ptr<Findings>& findings, Range models);

}  // namespace flowrun::hmm
