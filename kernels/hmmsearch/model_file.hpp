#pragma once

#include <functional>

#include "kernels/hmmsearch/model.hpp"
#include "runtime/io/endpoints.hpp"

namespace flowrun::hmm {

// One way of writing models down. A file is cut into pieces, which are parsed in parallel.
struct ModelSyntax {
  // The length of the first piece of some bytes, or 0 if they end before it does.
  size_t (*first_piece)(std::string_view bytes);
  // Several threads call it at once. It throws InputError. At the end of a file, the piece is
  // whatever was left.
  std::function<std::vector<Model>(std::string_view piece, const std::string& file,
                                   int64_t lines_before)>
      parse;
  bool has_lines = true;
};

ModelSyntax text_profiles();  // HMMER 3/a to 3/f, and HMMER 2
ModelSyntax binary_profiles();
bool is_binary_profile(std::string_view start);

// How a model is made of one sequence.
struct QueryScoring {
  double gap_open, gap_extend;
  u64 seed;
};
ModelSyntax query_sequences(QueryScoring scoring);  // FASTA

// The file that `hmmpress` made of `path`, if that one is up to date, or else `path`.
std::string pressed_or_own(const std::string& path);

// Gives `add` each model of a file, which may be compressed, or of "-", in order. They are profiles
// unless there is a `scoring`. Throws InputError.
void read_models(const std::string& path, const std::optional<QueryScoring>& scoring,
                 const Stopping& stopping, const std::function<void(Model)>& add);

}  // namespace flowrun::hmm
