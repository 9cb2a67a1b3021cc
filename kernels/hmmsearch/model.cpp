#include "kernels/hmmsearch/model.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace flowrun::hmm {
namespace {

// A symbol that isn't a residue, and a bit for the place in kResidues of each of its members.
struct Degenerate {
  constexpr Degenerate(char letter) : symbol{letter & 31} {  // NOLINT(*-explicit-*)
    for (size_t a = 0; a < kResidues.size(); ++a)
      places |= (members_of(symbol) >> (kResidues[a] & 31) & 1) << a;
  }

  int symbol;
  u32 places = 0;
};

// For each such symbol, the sum of `weighted` over its members divided by that of the background.
void extend(BySymbol& all, const Emissions& weighted) {
  static constexpr std::array<Degenerate, 6> kDegenerate{'B', 'J', 'Z', 'O', 'U', 'X'};
  for (const auto [symbol, places] : kDegenerate) {
    f32 sum = 0;
    f32 weight = 0;
    for (u32 left = places; left != 0; left &= left - 1) {
      sum += weighted[std::countr_zero(left)];
      weight += kBackground[std::countr_zero(left)];
    }
    all[symbol] = sum / weight;
  }
}

}  // namespace

BySymbol Model::match_scores(int node) const {
  BySymbol scores{-std::numeric_limits<f32>::infinity()};
  Emissions weighted;
  for (size_t a = 0; a < kResidues.size(); ++a) {
    const auto score = static_cast<f32>(std::log(f64{matches[node - 1][a]} / kBackground[a]));
    scores[kResidues[a] & 31] = score;
    weighted[a] = score * kBackground[a];
  }
  extend(scores, weighted);
  return scores;
}

bool Model::favours(int node, int symbol) const {
  const size_t a = kResidues.find(static_cast<char>(symbol | 64));
  return a != kResidues.npos ? matches[node - 1][a] > kBackground[a]
                             : match_scores(node)[symbol] > 0;
}

BySymbol Model::composition_odds() const {
  BySymbol odds{1};
  for (size_t a = 0; a < kResidues.size(); ++a)
    odds[kResidues[a] & 31] = composition[a] / kBackground[a];
  extend(odds, composition);
  return odds;
}

std::vector<f32> Model::occupancies() const {
  std::vector<f32> all(nodes);
  f32 occupied = 1;
  for (int k = 0; k < nodes; ++k) {
    const auto& t = transitions[k];
    all[k] = occupied = occupied * (t[kMM] + t[kMI]) + (1 - occupied) * t[kDM];
  }
  return all;
}

std::vector<f32> Model::entries() const {
  std::vector<f32> shares = occupancies();
  f32 total = 0;
  for (int k = 0; k < nodes; ++k) total += shares[k] * static_cast<f32>(nodes - k);
  for (f32& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

NodeTransitions transitions_from(const NodeTransitions& listed) {
  NodeTransitions kept{};
  for (size_t k = 0; const Transition which : {kMM, kMI, kMD, kIM, kII, kDM, kDD})
    kept[which] = listed[k++];
  return kept;
}

char consensus_of(const Emissions& match) {
  const auto* likeliest = std::ranges::max_element(match);
  return static_cast<char>(kResidues[likeliest - match.begin()] | (*likeliest < 0.5F ? 32 : 0));
}

}  // namespace flowrun::hmm
