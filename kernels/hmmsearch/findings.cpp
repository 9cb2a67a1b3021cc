#include "kernels/hmmsearch/findings.hpp"

#include "kernels/hmmsearch/letters.hpp"

namespace flowrun::hmm {

Tally& Findings::own_tally(int64_t query) {
  while (std::ssize(pages_) <= query / kPageTallies) {
    const int64_t count = search->scans() ? kPageTallies : std::min(kPageTallies, queries());
    pages_.push_back(spool_.space().allocate(count * int64_t{sizeof(Tally)}));
    std::uninitialized_default_construct_n(reinterpret_cast<Tally*>(pages_.back().get()), count);
  }
  return reinterpret_cast<Tally*>(pages_[query / kPageTallies].get())[query % kPageTallies];
}

Tally Findings::tally(int64_t query) const {
  if (query / kPageTallies >= std::ssize(pages_)) return {};
  return reinterpret_cast<const Tally*>(pages_[query / kPageTallies].get())[query % kPageTallies];
}

void Findings::count(int64_t query, const Verdicts& more) {
  if (more == Verdicts{}) return;
  const std::scoped_lock lock{mutex_};
  Verdicts& verdicts = own_tally(query).verdicts;
  std::ranges::transform(verdicts, more, verdicts.begin(), std::plus{});
}

void Findings::name_query(int64_t query, std::string_view title, int64_t length) {
  const std::scoped_lock lock{mutex_};
  Tally& tally = own_tally(query);
  tally.title = spool_.put(title);
  tally.length = length;
}

std::string_view Findings::target_name(const Hit& hit) const {
  return search->scans() ? std::string_view{search->models->head(hit.model).name}
                         : name_in(hit.title);
}

// More targets only raise an E-value, so a hit that wouldn't be reported now never will be.
void Findings::add(Hit& hit) {
  const Threshold limit = search->thresholds_for(hit.model).report;
  if (hit.domains.empty() || !limit.admits(hit.score.bits, hit.score.log_p, target_space())) return;
  const std::string_view name = target_name(hit);
  HitKey key{.hit = {},
             .previous = {},
             .score = hit.score,
             .target = search->scans() ? hit.model : hit.sequence,
             .model = hit.model,
             .name_size = static_cast<u32>(name.size()),
             .name_start = {}};
  name.copy(key.name_start.data(), key.name_start.size());
  Archive archive;
  hit.archive(archive);

  const std::scoped_lock lock{mutex_};
  Tally& tally = own_tally(search->scans() ? hit.sequence : hit.model);
  key.hit = spool_.put(archive.bytes());
  key.previous = tally.last_key;
  tally.last_key = spool_.put({reinterpret_cast<const char*>(&key), sizeof key});
  ++tally.hits;
}

HitKey Findings::key(Spool::Place place) const {
  HitKey key{};
  spool_.get(place).copy(reinterpret_cast<char*>(&key), sizeof key);
  return key;
}

Hit Findings::hit(const HitKey& key) const {
  Hit hit;
  Archive archive{spool_.get(key.hit)};
  hit.archive(archive);
  return hit;
}

}  // namespace flowrun::hmm
