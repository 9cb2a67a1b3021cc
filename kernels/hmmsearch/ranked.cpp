#include "kernels/hmmsearch/ranked.hpp"

#include <tbb/parallel_sort.h>
#include <tbb/task_arena.h>

#include "kernels/hmmsearch/letters.hpp"
#include "runtime/base/parallel.hpp"

namespace flowrun::hmm {
namespace {

Party party_of(const ModelHead& model) {
  return {model.name, model.accession, model.description, model.nodes};
}

Party party_of(std::string_view title, int64_t length) {
  return {name_in(title), "", description_in(title), length};
}

bool admits(const Threshold& limit, const Score& score, double space) {
  return limit.admits(score.bits, score.log_p, space);
}

}  // namespace

int64_t hits_at_once() { return 8 * kHitsInATask * tbb::this_task_arena::max_concurrency(); }

Ranked::Ranked(const Findings& findings, int64_t query_number, const StoreSpace& room)
    : all{findings},
      search{*findings.search},
      space{room},
      number{query_number},
      tally{findings.tally(query_number)},
      targets{findings.target_space()},
      title_{findings.title(tally)},
      memory_{room.allocate(tally.hits * int64_t{sizeof(HitKey)})} {
  query = search.scans() ? party_of(title_, tally.length)
                         : party_of(search.models->head(static_cast<int>(number)));
  auto* keys = reinterpret_cast<HitKey*>(memory_.get());
  size_t count = 0;
  for (Spool::Place next = tally.last_key; next.size > 0;) {
    const HitKey key = all.key(next);
    next = key.previous;
    if (!admits(search.thresholds_for(key.model).report, key.score, targets)) continue;
    keys[count++] = key;
    const size_t accession = search.scans() ? search.models->head(key.model).accession.size() : 0;
    longest_name = std::max<size_t>(longest_name, key.name_size);
    longest_accession = std::max(longest_accession, accession);
    longest_label = std::max<size_t>(
        longest_label, search.prefers_accessions && accession > 0 ? accession : key.name_size);
  }
  keys_ = {keys, count};
  domain_targets = search.domain_targets.value_or(static_cast<double>(count));
  tbb::parallel_sort(keys_, std::bind_front(&Ranked::precedes, this));
}

bool Ranked::precedes(const HitKey& a, const HitKey& b) const {
  if (order_of(a.score) != order_of(b.score)) return order_of(a.score) < order_of(b.score);
  int by_name = std::memcmp(a.name_start.data(), b.name_start.data(), HitKey::kNameStart);
  if (by_name == 0 && std::max(a.name_size, b.name_size) > HitKey::kNameStart)
    by_name = all.target_name(all.hit(a)).compare(all.target_name(all.hit(b)));
  return by_name != 0 ? by_name < 0 : a.target < b.target;
}

bool Ranked::is_included(const HitKey& key) const {
  return admits(search.thresholds_for(key.model).include, key.score, targets);
}

int64_t Ranked::first_excluded() const {
  return std::ranges::find_if_not(keys_, std::bind_front(&Ranked::is_included, this)) -
         keys_.begin();
}

Hit Ranked::hit(int64_t rank) const {
  Hit hit = all.hit(keys_[rank]);
  const Thresholds limits = search.thresholds_for(hit.model);
  hit.included = is_included(keys_[rank]);
  for (Domain& domain : hit.domains) {
    if (domain.is_repeated) continue;
    domain.reported = admits(limits.report_domain, domain.score, domain_targets);
    domain.included = hit.included && admits(limits.include_domain, domain.score, domain_targets);
    hit.reported_domains += domain.reported ? 1 : 0;
    hit.included_domains += domain.included ? 1 : 0;
  }
  return hit;
}

Party Ranked::target(const Hit& hit) const {
  return search.scans() ? party_of(search.models->head(hit.model))
                        : party_of(hit.title, hit.length);
}

void Ranked::for_each(const std::function<void(int64_t, const Hit&)>& visit) const {
  for (int64_t first = 0; first < size(); first += hits_at_once()) {
    std::vector<Hit> hits(std::min(hits_at_once(), size() - first));
    in_parallel(std::ssize(hits), kHitsInATask, [&](Range part) {
      for (int64_t k = part.begin; k < part.end; ++k) hits[k] = hit(first + k);
    });
    for (int64_t k = 0; k < std::ssize(hits); ++k) visit(first + k, hits[k]);
  }
}

}  // namespace flowrun::hmm
