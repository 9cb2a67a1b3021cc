#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "kernels/hmmsearch/cpu_kernels.hpp"

namespace flowrun::hmm {

inline constexpr int kMostNodes = 100'000;
inline constexpr std::string_view kResidues = "ACDEFGHIKLMNPQRSTVWY";
using Emissions = std::array<f32, kResidues.size()>;
using BySymbol = std::array<f32, kSymbols>;
using NodeTransitions = std::array<f32, kEntry>;  // by Transition

inline constexpr Emissions kBackground{0.0787945F, 0.0151600F, 0.0535222F, 0.0668298F, 0.0397062F,
                                       0.0695071F, 0.0229198F, 0.0590092F, 0.0594422F, 0.0963728F,
                                       0.0237718F, 0.0414386F, 0.0482904F, 0.0395639F, 0.0540978F,
                                       0.0683364F, 0.0540687F, 0.0673417F, 0.0114135F, 0.0304133F};

// The thresholds that a model may bring: bit scores for a sequence, and for a domain.
inline constexpr std::array<std::string_view, 3> kCutoffTags{"GA", "TC", "NC"};
using Cutoff = std::array<f32, 2>;

// The parameters of a score's distribution.
struct Statistics {
  f32 location = 0;
  f32 slope = 0;
};

// What is needed of a model to score and list its hits.
struct ModelHead {
  int64_t line = 0;  // at which it starts, in a text file
  std::string name, accession, description;
  int nodes = 0;
  std::array<std::optional<Cutoff>, kCutoffTags.size()> cutoffs;
  Statistics msv, viterbi, forward;
};

// A profile, with probabilities in place of the logarithms that a file may have.
struct Model : ModelHead {
  Emissions composition{};
  std::vector<Emissions> matches;               // from node 1
  std::vector<NodeTransitions> transitions;     // from node 0
  std::string consensus, reference, structure;  // the last two may be empty

  BySymbol match_scores(int node) const;     // in nats
  bool favours(int node, int symbol) const;  // whether that score is positive
  BySymbol composition_odds() const;
  std::vector<f32> occupancies() const;  // the chance that a path meets each match state
  std::vector<f32> entries() const;      // from node 1
};

// From the order that files list them in.
NodeTransitions transitions_from(const NodeTransitions& listed);
// The likeliest residue, in upper case if it is at least as likely as not.
char consensus_of(const Emissions& match);

}  // namespace flowrun::hmm
