#include "kernels/hmmsearch/calibration.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "kernels/hmmsearch/tables.hpp"

namespace flowrun::hmm {
namespace {

constexpr int kSamples = 200;
constexpr double kTailMass = 0.04;  // of Forward's scores, whose tail is exponential

// The random sequences for each score, in the order that they are drawn in.
class Samples {
 public:
  explicit Samples(u64 drawn_from) : seed{drawn_from} {
    std::array<double, kResidues.size()> ends{};
    std::inclusive_scan(kBackground.begin(), kBackground.end(), ends.begin(), std::plus{}, 0.0);
    constexpr u32 kDefaultState = 1265258399;
    u32 state = kDefaultState + static_cast<u32>((seed - kDefaultSeed) * 0x9e3779b97f4a7c15 >> 32);
    for (const Scoring scoring : {Scoring::msv, Scoring::viterbi, Scoring::forward}) {
      for (int sample = 0; sample < kSamples; ++sample) {
        for (int k = 0; k < length_for(scoring); ++k) {
          state = 69069 * state + 1;
          const auto* end = std::ranges::upper_bound(ends, state * 0x1p-32 * ends.back());
          letters_[place_of(scoring, sample) + k] = kResidues[end - ends.begin()];
        }
      }
    }
  }

  // In bits, over the null model.
  std::vector<double> scores(Scoring scoring, const Tables& tables, u8* work) const {
    const int length = length_for(scoring);
    std::vector<double> all(kSamples);
    for (int sample = 0; sample < kSamples; ++sample) {
      const Target target{&letters_[place_of(scoring, sample)], length};
      all[sample] =
          (score_on_cpu(scoring, tables, target, work) - null_score(length)) / std::numbers::ln2;
    }
    return all;
  }

  static constexpr int kLongest = 200;
  u64 seed;

 private:
  static constexpr size_t kPitch = kLongest + kItemAlignment;  // zeros follow each

  static int length_for(Scoring scoring) { return scoring == Scoring::forward ? 100 : kLongest; }
  static size_t place_of(Scoring scoring, int sample) {
    return (static_cast<size_t>(scoring) * kSamples + sample) * kPitch;
  }

  std::vector<u8> letters_ = std::vector<u8>(size_t{3} * kSamples * kPitch);
};

// The slope of all three distributions: ln 2, and more for a model that says little.
double slope_of(const Model& model) {
  double information = 0;  // in bits
  for (const Emissions& match : model.matches) {
    for (size_t a = 0; a < match.size(); ++a)
      information += match[a] > 0 ? match[a] * std::log2(match[a] / kBackground[a]) : 0;
  }
  return std::numbers::ln2 + 1.44 / std::max(information, 0.01);
}

// The likeliest location of a Gumbel distribution with this slope.
double gumbel_location(const std::vector<double>& scores, double slope) {
  const double least = std::ranges::min(scores);
  double sum = 0;
  for (const double score : scores) sum += std::exp(-slope * (score - least));
  return least - std::log(sum / kSamples) / slope;
}

// Its likeliest slope, by bisection: the likelihood's derivative falls through zero just once.
double gumbel_slope(const std::vector<double>& scores) {
  const double least = std::ranges::min(scores);
  const double mean = std::accumulate(scores.begin(), scores.end(), 0.0) / kSamples;
  double low = 0.01;
  double high = 100;
  for (int step = 0; step < 28; ++step) {
    const double slope = std::sqrt(low * high);
    double weights = 0;
    double weighted = 0;
    for (const double score : scores) {
      const double weight = std::exp(-slope * (score - least));
      weights += weight;
      weighted += weight * score;
    }
    (1 / slope - mean + weighted / weights > 0 ? low : high) = slope;
  }
  return low;
}

}  // namespace

void calibrate(Model& model, u64 seed) {
  thread_local std::shared_ptr<const Samples> last_drawn;
  if (!last_drawn || last_drawn->seed != seed) last_drawn = std::make_shared<Samples>(seed);
  const std::shared_ptr<const Samples> samples = last_drawn;

  const double slope = slope_of(model);
  const ModelBatch one{{model.nodes}, [&](int) { return model; }, {}};
  TableBlock filters{one, TableBlock::Kind::filters, Place::cpu};
  TableBlock odds{one, TableBlock::Kind::odds, Place::cpu};
  std::vector<u8> work(Workspace{odds.shape(0), Samples::kLongest, false, false}.size +
                       filters.row_bytes());
  const auto scores = [&](Scoring scoring, TableBlock& block) {
    return samples->scores(scoring, block.tables(Place::cpu), work.data());
  };
  const auto with_slope = [&](double location) {
    // A model that can match nothing has no finite scores, and no hits either.
    return Statistics{std::isfinite(location) ? static_cast<f32>(location) : 0,
                      static_cast<f32>(slope)};
  };
  model.msv = with_slope(gumbel_location(scores(Scoring::msv, filters), slope));
  model.viterbi = with_slope(gumbel_location(scores(Scoring::viterbi, filters), slope));

  // A Gumbel distribution of the scores' own slope says where their tail starts.
  const std::vector<double> forward = scores(Scoring::forward, odds);
  const double own = gumbel_slope(forward);
  const double tail = gumbel_location(forward, own) - std::log(-std::log1p(-kTailMass)) / own;
  model.forward = with_slope(tail + std::log(kTailMass) / slope);
}

}  // namespace flowrun::hmm
