#include "kernels/hmmsearch/hits.hpp"

#include <tbb/parallel_for_each.h>
#include <tbb/parallel_sort.h>

#include <numbers>
#include <utility>

namespace flowrun::hmm {
namespace {

class Scorer {
 public:
  Scorer(const Search& search, const Model& model, int length)
      : uses_null2_{search.uses_null2},
        statistics_{model.forward},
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

void score(Hit& hit, const Search& search, const Model& model) {
  const auto length = static_cast<int>(hit.letters.size());
  const Scorer scorer{search, model, length};
  double whole_correction = 0;
  for (ResolvedRegion& region : hit.regions) {
    whole_correction += region.correction;
    hit.sampled += region.sampled ? 1 : 0;
    for (int last = 0; Domain & domain : region.domains) {
      hit.overlaps += domain.first <= std::exchange(last, domain.last) ? 1 : 0;
      if (std::isfinite(domain.envelope_score)) hit.domains.push_back(std::move(domain));
    }
  }
  double sum = 0;
  double correction = 0;
  int covered = 0;
  for (Domain& domain : hit.domains) {
    const int size = domain.last - domain.first + 1;
    domain.score = scorer(domain.envelope_score, domain.correction, size);
    if (domain.score.bits > hit.domains[hit.best].score.bits)
      hit.best = static_cast<int>(&domain - hit.domains.data());
    if (domain.envelope_score <= (search.uses_null2 ? domain.correction : 0)) continue;
    sum += domain.envelope_score;
    correction += domain.correction;
    covered += size;
  }
  hit.score = scorer(hit.parse.forward, whole_correction, length);
  const Score summed = scorer(sum, correction, covered);
  if (covered > 0 && summed.bits > hit.score.bits) hit.score = summed;
}

// Whether overlapping envelopes led to the same alignment, and another has the better claim.
bool is_repeated(const Hit& hit, const Domain& domain) {
  return hit.overlaps > 0 && std::ranges::any_of(hit.domains, [&](const Domain& other) {
           return other.aligned.first == domain.aligned.first &&
                  other.aligned.last == domain.aligned.last &&
                  std::pair{other.score.bits, &domain} > std::pair{domain.score.bits, &other};
         });
}

Thresholds thresholds_for(const Search& search, const Model& model) {
  if (search.cutoff.empty()) return search.thresholds;
  const auto [sequence, domain] = model.cutoffs.at(search.cutoff);
  return {{0, sequence}, {0, sequence}, {0, domain}, {0, domain}};
}

}  // namespace

std::string_view Hit::description() const {
  const std::string_view rest = std::string_view{title}.substr(
      std::min(title.find_first_not_of(" \t", name().size()), title.size()));
  return rest.substr(0, rest.find('\x01'));
}

Spaces rank(const Search& search, const Model& model, int64_t targets,
            std::vector<std::unique_ptr<Hit>>& hits) {
  const Thresholds limits = thresholds_for(search, model);
  const auto admits = [](const Threshold& limit, const Score& found, double space) {
    return limit.admits(found.bits, found.log_p, space);
  };
  Spaces spaces{search.targets.value_or(static_cast<double>(targets)), 0};
  tbb::parallel_for_each(hits, [&](const auto& hit) {
    score(*hit, search, model);
    hit->reported = admits(limits.report, hit->score, spaces.targets);
    hit->included = hit->reported && admits(limits.include, hit->score, spaces.targets);
  });
  std::erase_if(hits, [](const auto& hit) { return hit->domains.empty(); });
  spaces.domain_targets = search.domain_targets.value_or(
      std::ranges::count_if(hits, [](const auto& hit) { return hit->reported; }));

  tbb::parallel_for_each(hits, [&](const auto& hit) {
    for (Domain& domain : hit->domains) {
      if (is_repeated(*hit, domain)) continue;
      domain.reported =
          hit->reported && admits(limits.report_domain, domain.score, spaces.domain_targets);
      domain.included =
          hit->included && admits(limits.include_domain, domain.score, spaces.domain_targets);
      hit->reported_domains += domain.reported ? 1 : 0;
      hit->included_domains += domain.included ? 1 : 0;
    }
  });
  const auto key = [&](const Hit& hit) {
    return limits.include.score ? -f64{hit.score.bits} : hit.score.log_p;
  };
  tbb::parallel_sort(hits, [&](const auto& a, const auto& b) {
    if (key(*a) != key(*b)) return key(*a) < key(*b);
    return std::pair{a->name(), a->number} < std::pair{b->name(), b->number};
  });
  return spaces;
}

}  // namespace flowrun::hmm
