#pragma once

#include <atomic>

#include "kernels/hmmsearch/hits.hpp"
#include "kernels/hmmsearch/search.hpp"

namespace flowrun::hmm {

// Pairs, by the last filter that they passed. Those that passed Forward also count as Viterbi's.
using Verdicts = std::array<int64_t, kPassedForward + 1>;

// What a hit is ranked by. Those of one query are linked, from the last that was found.
struct HitKey {
  static constexpr size_t kNameStart = 32;

  Spool::Place hit, previous;
  Score score;
  int64_t target;  // its number
  i32 model;
  u32 name_size;
  std::array<char, kNameStart> name_start;
};

// What is known of one query.
struct Tally {
  Verdicts verdicts{};
  int64_t hits = 0;
  Spool::Place last_key{};
  Spool::Place title{};  // these two only if it is a sequence
  int64_t length = 0;
};

// What all the sweeps of a search have found. Any thread may add to it. Hits leave memory once its
// budget is spent.
class Findings {
 public:
  Findings(std::shared_ptr<const Search> asked, StoreSpace space)
      : search{std::move(asked)}, spool_{std::move(space)} {}

  void count(int64_t query, const Verdicts& more);
  void name_query(int64_t query, std::string_view title, int64_t length);
  void add(Hit& hit);

  int64_t queries() const { return search->scans() ? sequences.load() : search->models->size(); }
  int64_t targets() const { return search->scans() ? search->models->size() : sequences.load(); }
  double target_space() const { return search->targets.value_or(static_cast<double>(targets())); }
  std::string_view target_name(const Hit& hit) const;

  // These are for when all has been added.
  Tally tally(int64_t query) const;
  std::string title(const Tally& tally) const { return spool_.get(tally.title); }
  HitKey key(Spool::Place place) const;
  Hit hit(const HitKey& key) const;

  const std::shared_ptr<const Search> search;
  std::atomic<int64_t> sequences = 0, residues = 0;

 private:
  static constexpr int64_t kPageTallies = 4096;

  Tally& own_tally(int64_t query);  // under the lock

  Spool spool_;
  std::mutex mutex_;
  std::vector<Memory> pages_;  // of tallies
};

}  // namespace flowrun::hmm
