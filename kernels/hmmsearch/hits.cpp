#include "kernels/hmmsearch/hits.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

namespace flowrun::hmm {
namespace {

class Scorer {
 public:
  Scorer(bool uses_null2, Statistics statistics, int length)
      : uses_null2_{uses_null2},
        statistics_{statistics},
        length_{length},
        null_{null_score(length)} {}

  // Of paths through `covered` residues, the rest lying in flanks.
  Score operator()(double nats, double correction, int covered) const {
    const double gap = (length_ - covered) * std::log(length_ / (length_ + 3.0));
    const double odds = correction - std::log(256.0);
    const double bias =
        uses_null2_ ? std::max(odds, 0.0) + std::log1p(std::exp(-std::abs(odds))) : 0;
    const auto bits = static_cast<f32>((nats + gap - null_ - bias) / std::numbers::ln2);
    return {bits, static_cast<f32>(bias / std::numbers::ln2),
            std::min(0.0, -f64{statistics_.slope} * (bits - statistics_.location))};
  }

 private:
  bool uses_null2_;
  Statistics statistics_;
  int length_;
  double null_;
};

bool is_repeated(const Domain& domain, const std::vector<Domain>& all) {
  return std::ranges::any_of(all, [&](const Domain& other) {
    return other.aligned.first == domain.aligned.first &&
           other.aligned.last == domain.aligned.last &&
           std::pair{other.score.bits, &domain} > std::pair{domain.score.bits, &other};
  });
}

}  // namespace

void Hit::complete(std::span<ResolvedRegion> regions, Statistics statistics, bool uses_null2) {
  const Scorer scorer{uses_null2, statistics, length};
  double whole_correction = 0;
  for (ResolvedRegion& region : regions) {
    whole_correction += region.correction;
    sampled += region.sampled ? 1 : 0;
    for (int last = 0; Domain & domain : region.domains) {
      overlaps += domain.first <= std::exchange(last, domain.last) ? 1 : 0;
      if (std::isfinite(domain.envelope_score)) domains.push_back(std::move(domain));
    }
  }
  double sum = 0;
  double correction = 0;
  int covered = 0;
  for (Domain& domain : domains) {
    const int size = domain.last - domain.first + 1;
    domain.score = scorer(domain.envelope_score, domain.correction, size);
    if (domain.score.bits > domains[best].score.bits)
      best = static_cast<int>(&domain - domains.data());
    if (domain.envelope_score <= (uses_null2 ? domain.correction : 0)) continue;
    sum += domain.envelope_score;
    correction += domain.correction;
    covered += size;
  }
  for (Domain& domain : domains) domain.is_repeated = overlaps > 0 && is_repeated(domain, domains);
  score = scorer(parse.forward, whole_correction, length);
  const Score summed = scorer(sum, correction, covered);
  if (covered > 0 && summed.bits > score.bits) score = summed;
}

void Hit::archive(Archive& archive) {
  size_t count = domains.size();
  archive(model, sequence, length, title, parse, score, sampled, overlaps, best, count);
  domains.resize(count);
  for (Domain& domain : domains) {
    archive(domain.first, domain.last, domain.accuracy, domain.aligned, domain.columns,
            domain.letters, domain.score, domain.is_repeated);
  }
}

}  // namespace flowrun::hmm
