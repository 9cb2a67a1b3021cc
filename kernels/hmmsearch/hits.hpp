#pragma once

#include <span>

#include "kernels/hmmsearch/model.hpp"
#include "runtime/base/archive.hpp"

namespace flowrun::hmm {

struct Score {
  f32 bits = 0;
  f32 bias = 0;
  double log_p = 0;
};

// Positions are the whole sequence's.
struct Domain {
  int first = 0, last = 0;  // of the envelope
  f32 correction = 0;
  f32 envelope_score = 0;
  f32 accuracy = 0;
  Segment aligned{};
  // These two are empty unless some output needs them.
  std::vector<u8> columns{};
  std::string letters{};  // those that are aligned

  Score score{};
  bool is_repeated = false;  // another envelope led to the same alignment, and has the better claim
  bool reported = false, included = false;  // set once all targets are known
};

// Each region is resolved on its own, so threads share no part of a hit.
struct ResolvedRegion {
  bool sampled = false;
  f32 correction = 0;
  std::vector<u8> letters{};
  std::vector<Domain> domains{};
};

// A model and a sequence that passed every filter.
struct Hit {
  // Takes the domains from its regions, and scores them and itself. It may be left with none.
  void complete(std::span<ResolvedRegion> regions, Statistics statistics, bool uses_null2);
  void archive(Archive& archive);

  int model = 0;
  int64_t sequence = 0;
  int length = 0;  // the sequence's, as is the title
  std::string title{};
  Parse parse{};

  std::vector<Domain> domains{};
  Score score{};
  int sampled = 0, overlaps = 0, best = 0;
  // Set once all targets are known.
  bool included = false;
  int reported_domains = 0, included_domains = 0;
};

}  // namespace flowrun::hmm
