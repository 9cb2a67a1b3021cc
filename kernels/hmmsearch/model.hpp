#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "kernels/hmmsearch/cpu_kernels.hpp"
#include "runtime/io/endpoints.hpp"

namespace flowrun::hmm {

inline constexpr std::string_view kResidues = "ACDEFGHIKLMNPQRSTVWY";
using Emissions = std::array<f32, kResidues.size()>;
using BySymbol = std::array<f32, kSymbols>;

// The parameters of a score's distribution.
struct Statistics {
  f32 location = 0;
  f32 slope = 0;
};

// A profile as its file gives it, with probabilities in place of their logarithms.
struct Model {
  std::string at;  // "file:line"
  std::string name, accession, description;
  int nodes = 0;
  std::map<std::string, std::array<f32, 2>, std::less<>> cutoffs;  // by tag
  Statistics msv, viterbi, forward;
  Emissions composition{};
  std::vector<Emissions> matches;                    // from node 1
  std::vector<std::array<f32, kEntry>> transitions;  // from node 0, by Transition
  std::string consensus, reference, structure;       // the last two may be empty

  BySymbol match_scores(int node) const;     // in nats
  bool favours(int node, int symbol) const;  // whether that score is positive
  BySymbol composition_odds() const;
  std::vector<f32> entries() const;  // from node 1
};

// Reads a file, which may be compressed, or "-". Throws InputError.
std::vector<Model> read_models(const std::string& path, const Stopping& stopping);

}  // namespace flowrun::hmm
