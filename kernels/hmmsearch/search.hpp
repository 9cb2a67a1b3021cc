#pragma once

#include <memory>
#include <optional>

#include "kernels/hmmsearch/model.hpp"

namespace flowrun::hmm {

struct Threshold {
  double e_value;
  std::optional<double> score{};  // in its place

  bool admits(double bits, double log_p, double space) const {
    return score ? bits >= *score : std::exp(log_p) * space <= e_value;
  }
};

struct Thresholds {
  Threshold report, include, report_domain, include_domain;
};

// What is asked of a search.
struct Search {
  std::string models_path, targets_path;
  std::shared_ptr<const std::vector<Model>> models;

  double msv_p, viterbi_p, forward_p;
  bool uses_bias, uses_null2;
  u64 seed;

  Thresholds thresholds;
  std::string cutoff;  // the tag of the models' own thresholds, if they are to be used
  std::optional<double> targets, domain_targets;

  bool shows_alignments, prefers_accessions;
  int text_width;  // 0 for no limit

  const Model& model(size_t k) const { return (*models)[k]; }
};

}  // namespace flowrun::hmm
