// The model of one sequence. Each node emits what a substitution matrix says its residue becomes.
#include <fmt/core.h>

#include "kernels/common/fasta_text.hpp"
#include "kernels/hmmsearch/calibration.hpp"
#include "kernels/hmmsearch/letters.hpp"
#include "kernels/hmmsearch/model_file.hpp"

namespace flowrun::hmm {
namespace {

// Henikoff and Henikoff (1992), in the order of kResidues.
constexpr i8 kBlosum62[kResidues.size()][kResidues.size()]{
    {4, 0, -2, -1, -2, 0, -2, -1, -1, -1, -1, -2, -1, -1, -1, 1, 0, 0, -3, -2},
    {0, 9, -3, -4, -2, -3, -3, -1, -3, -1, -1, -3, -3, -3, -3, -1, -1, -1, -2, -2},
    {-2, -3, 6, 2, -3, -1, -1, -3, -1, -4, -3, 1, -1, 0, -2, 0, -1, -3, -4, -3},
    {-1, -4, 2, 5, -3, -2, 0, -3, 1, -3, -2, 0, -1, 2, 0, 0, -1, -2, -3, -2},
    {-2, -2, -3, -3, 6, -3, -1, 0, -3, 0, 0, -3, -4, -3, -3, -2, -2, -1, 1, 3},
    {0, -3, -1, -2, -3, 6, -2, -4, -2, -4, -3, 0, -2, -2, -2, 0, -2, -3, -2, -3},
    {-2, -3, -1, 0, -1, -2, 8, -3, -1, -3, -2, 1, -2, 0, 0, -1, -2, -3, -2, 2},
    {-1, -1, -3, -3, 0, -4, -3, 4, -3, 2, 1, -3, -3, -3, -3, -2, -1, 3, -3, -1},
    {-1, -3, -1, 1, -3, -2, -1, -3, 5, -2, -1, 0, -1, 1, 2, 0, -1, -2, -3, -2},
    {-1, -1, -4, -3, 0, -4, -3, 2, -2, 4, 2, -3, -3, -2, -2, -2, -1, 1, -2, -1},
    {-1, -1, -3, -2, 0, -3, -2, 1, -1, 2, 5, -2, -2, 0, -1, -1, -1, 1, -1, -1},
    {-2, -3, 1, 0, -3, 0, 1, -3, 0, -3, -2, 6, -2, 0, 0, 1, 0, -3, -4, -2},
    {-1, -3, -1, -1, -4, -2, -2, -3, -1, -3, -2, -2, 7, -1, -2, -1, -1, -2, -4, -3},
    {-1, -3, 0, 2, -3, -2, 0, -3, 1, -2, 0, 0, -1, 5, 1, 0, -1, -2, -2, -1},
    {-1, -3, -2, 0, -3, -2, 0, -3, 2, -2, -1, 0, -2, 1, 5, -1, -1, -3, -3, -2},
    {1, -1, 0, 0, -2, 0, -1, -2, 0, -2, -1, 1, -1, 0, -1, 4, 1, -2, -3, -2},
    {0, -1, -1, -1, -2, -2, -2, -1, -1, -1, -1, 0, -1, -1, -1, 1, 5, 0, -2, -2},
    {0, -1, -3, -2, -1, -3, -3, 3, -2, 1, 1, -3, -2, -2, -3, -2, 0, 4, -3, -1},
    {-3, -2, -4, -3, 1, -2, -2, -3, -3, -2, -1, -4, -4, -2, -3, -3, -2, -3, 11, 2},
    {-2, -2, -3, -2, 3, -3, 2, -1, -2, -1, -1, -2, -3, -1, -2, -2, -2, -1, 2, 7},
};

// The chance of two aligned residues, if the matrix's scores are `scale` nats each.
double joint(size_t a, size_t b, double scale) {
  return f64{kBackground[a]} * kBackground[b] * std::exp(scale * kBlosum62[a][b]);
}

// The scale at which those chances add up to 1, by bisection.
double matrix_scale() {
  double low = 0.1;
  double high = 1;
  for (int step = 0; step < 40; ++step) {
    const double scale = (low + high) / 2;
    double sum = 0;
    for (size_t a = 0; a < kResidues.size(); ++a) {
      for (size_t b = 0; b < kResidues.size(); ++b) sum += joint(a, b, scale);
    }
    (sum < 1 ? low : high) = scale;
  }
  return low;
}

// What each symbol is aligned to. A non-residue is aligned to nothing.
std::array<Emissions, kSymbols> substitutions() {
  const double scale = matrix_scale();
  std::array<Emissions, kSymbols> all{};
  for (int symbol = 1; symbol < kSymbols; ++symbol) {
    std::array<double, kResidues.size()> chances{};
    double sum = 0;
    for (size_t a = 0; a < kResidues.size(); ++a) {
      if ((members_of(symbol) >> (kResidues[a] & 31) & 1) == 0) continue;
      for (size_t b = 0; b < kResidues.size(); ++b) {
        chances[b] += joint(a, b, scale);
        sum += joint(a, b, scale);
      }
    }
    for (size_t b = 0; b < kResidues.size(); ++b)
      all[symbol][b] = static_cast<f32>(chances[b] / sum);
  }
  return all;
}

// The mean of what its paths emit. Insert states emit the background.
Emissions composition_of(const Model& model) {
  const std::vector<f32> occupancies = model.occupancies();
  std::array<double, kResidues.size()> sums{};
  double total = 0;
  for (int k = 0; k <= model.nodes; ++k) {
    const double visits = k == 0 ? 1 : occupancies[k - 1];
    const double inserts = visits * model.transitions[k][kMI] / model.transitions[k][kIM];
    for (size_t a = 0; a < sums.size(); ++a) {
      const double emitted =
          inserts * kBackground[a] + (k == 0 ? 0 : visits * model.matches[k - 1][a]);
      sums[a] += emitted;
      total += emitted;
    }
  }
  Emissions composition{};
  for (size_t a = 0; a < sums.size() && total > 0; ++a)
    composition[a] = static_cast<f32>(sums[a] / total);
  return composition;
}

Model model_of(const Record& record, const QueryScoring& scoring) {
  static const auto kSubstitutions = substitutions();
  Model model;
  model.name = record.name();
  model.description = description_in(record.title);
  model.nodes = static_cast<int>(record.bytes.size());
  for (const u8 letter : record.bytes) {
    model.matches.push_back(kSubstitutions[letter & 31]);
    model.consensus += static_cast<char>(std::tolower(shown_letter(static_cast<char>(letter))));
  }
  const auto open = static_cast<f32>(scoring.gap_open);
  const auto extend = static_cast<f32>(scoring.gap_extend);
  model.transitions.assign(model.nodes + 1, transitions_from({1 - 2 * open, open, open, 1 - extend,
                                                              extend, 1 - extend, extend}));
  model.composition = composition_of(model);
  calibrate(model, scoring.seed);
  return model;
}

}  // namespace

ModelSyntax query_sequences(QueryScoring scoring) {
  const auto first_piece = [](std::string_view text) { return text.find("\n>") + 1; };
  const auto parse = [scoring](std::string_view text, const std::string& file, int64_t before) {
    const auto refuse = [&](std::string_view name, int64_t length) {
      throw JobError{{file},
                     fmt::format("the query '{}' has {} residues, and the most is {}", name, length,
                                 kMostNodes)};
    };
    const ScannedFasta scanned =
        scan_fasta(text, {kNonResidues, kNonResiduesAsKept, [](Record&) {}, kMostNodes, refuse},
                   {std::make_shared<Budget>(kNoLimit)});
    scanned.throw_any_problem(file, before + 1);
    std::vector<Model> models;
    for (const Record& record : scanned.records) {
      if (!record.bytes.empty()) models.push_back(model_of(record, scoring));
    }
    return models;
  };
  return {first_piece, parse};
}

}  // namespace flowrun::hmm
