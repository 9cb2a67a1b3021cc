#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "kernels/hmmsearch/search.hpp"
#include "runtime/device/host_memory.hpp"

namespace flowrun::hmm {

struct Score {
  f32 bits = 0;
  f32 bias = 0;
  double log_p = 0;
};

// Positions are the whole target's.
struct Domain {
  int first = 0, last = 0;  // of the envelope
  f32 correction = 0;
  f32 envelope_score = 0;
  f32 accuracy = 0;
  Segment aligned{};
  std::vector<u8> columns{};

  // Set by `rank`.
  Score score{};
  bool reported = false, included = false;
};

// Each region is resolved on its own, so threads share no part of a hit.
struct ResolvedRegion {
  bool sampled = false;
  f32 correction = 0;
  std::vector<Domain> domains{};
};

// A pair that passed every filter.
struct Hit {
  int64_t number;
  std::string title;
  size_t name_size;
  Parse parse;
  std::vector<ResolvedRegion> regions;
  std::string_view letters{};  // its own, or those of a long target
  std::string own_letters{};

  // Set by `rank`.
  std::vector<Domain> domains{};
  Score score{};
  int sampled = 0, overlaps = 0, best = 0, reported_domains = 0, included_domains = 0;
  bool reported = false, included = false;

  std::string_view name() const { return {title.data(), name_size}; }
  std::string_view description() const;
};

// What a search has found for one model.
struct ModelFindings {
  std::array<std::atomic<int64_t>, kPassedForward + 1> passed{};  // by Verdict
  std::vector<std::unique_ptr<Hit>> hits;
};

struct Findings {
  std::atomic<int64_t> targets = 0, residues = 0;
  std::vector<ModelFindings> models;
  // By their numbers. Thousands of models may hit one, so they share its letters.
  std::map<int64_t, Memory> long_targets;
  std::mutex long_targets_mutex;
};

// The sizes of the search spaces.
struct Spaces {
  double targets, domain_targets;
};

// Scores one model's hits, applies the thresholds and sorts them. Those with no domain are dropped.
Spaces rank(const Search& search, const Model& model, int64_t targets,
            std::vector<std::unique_ptr<Hit>>& hits);

}  // namespace flowrun::hmm
