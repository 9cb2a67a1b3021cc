#pragma once

#include "kernels/hmmsearch/findings.hpp"

namespace flowrun::hmm {

// A model or a sequence, as the outputs name it.
struct Party {
  std::string_view name, accession, description;
  int64_t length;

  std::string_view label(const Search& search) const {
    return search.prefers_accessions && !accession.empty() ? accession : name;
  }
};

// The reported hits of one query, in order, once the search is over. Each is loaded when it is
// asked for.
class Ranked {
 public:
  // `room` holds what grows with the number of hits.
  Ranked(const Findings& findings, int64_t query_number, const StoreSpace& room);
  Ranked(const Ranked&) = delete;

  int64_t size() const { return std::ssize(keys_); }
  int64_t first_excluded() const;
  Hit hit(int64_t rank) const;
  Party target(const Hit& hit) const;
  Party model(const Hit& hit) const { return search.scans() ? target(hit) : query; }
  Party sequence(const Hit& hit) const { return search.scans() ? query : target(hit); }
  // Lower is better.
  double order_of(const Score& score) const {
    return search.ranks_by_score() ? -f64{score.bits} : score.log_p;
  }
  // Calls `visit` with each hit in order. They are loaded in parallel.
  void for_each(const std::function<void(int64_t rank, const Hit&)>& visit) const;

  const Findings& all;
  const Search& search;
  const StoreSpace& space;
  const int64_t number;
  const Tally tally;
  Party query{};
  double targets = 0, domain_targets = 0;  // the sizes of the search, for E-values
  size_t longest_name = 0, longest_accession = 0, longest_label = 0;  // of the targets

 private:
  bool is_included(const HitKey& key) const;
  bool precedes(const HitKey& a, const HitKey& b) const;

  std::string title_;
  Memory memory_;
  std::span<HitKey> keys_;
};

// How many hits to work on at once, for each of them to be worth a task's while.
inline constexpr int64_t kHitsInATask = 64;
int64_t hits_at_once();

}  // namespace flowrun::hmm
