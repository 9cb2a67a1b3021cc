#pragma once

#include "kernels/hmmsearch/hits.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun::hmm {

// Adds the search of the node's input to its graph. The stream that it returns is empty, and ends
// once `findings` is complete.
Stream add_stages(const Node& node, const std::shared_ptr<const Search>& search,
                  const std::shared_ptr<Findings>& findings);

}  // namespace flowrun::hmm
