#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// Whether a name ends as FASTA files' do, with or without .gz or .zst.
bool has_fasta_extension(const std::string& path);

// A ragged stream of a file's or a pipe's records.
Stream read_fasta(const Node& node, const std::string& path, bool is_pipe);

}  // namespace flowrun
