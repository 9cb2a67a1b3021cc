#pragma once

#include "kernels/hmmsearch/text.hpp"
#include "runtime/io/output_file.hpp"

namespace flowrun::hmm {

struct TextOutput {
  OutputFile file;
  TextFormat format;
};

// Ranks the findings and writes them. E-values depend on all the targets, so it does nothing until
// the search is over. `space` is for ranking.
std::shared_ptr<Sink> results_sink(std::shared_ptr<const Findings> findings,
                                   std::vector<TextOutput> outputs, StoreSpace space);

}  // namespace flowrun::hmm
