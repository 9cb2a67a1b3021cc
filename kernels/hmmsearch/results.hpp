#pragma once

#include "kernels/hmmsearch/text.hpp"
#include "runtime/io/endpoints.hpp"
#include "runtime/io/output_file.hpp"

namespace flowrun::hmm {

struct TextOutput {
  OutputFile file;
  TextFormat format;
};

// Ranks the findings and writes them. E-values depend on all the targets, so it does nothing until
// the search is over.
std::shared_ptr<Sink> results_sink(std::shared_ptr<const Search> search,
                                   std::shared_ptr<Findings> findings,
                                   std::vector<TextOutput> outputs);

}  // namespace flowrun::hmm
