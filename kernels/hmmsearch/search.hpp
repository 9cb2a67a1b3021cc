#pragma once

#include "kernels/hmmsearch/library.hpp"
#include "kernels/hmmsearch/tables.hpp"

namespace flowrun::hmm {

// All four search sequences with models. They differ in where the models come from, and in whether
// a model or a sequence is the *query*, under which hits are listed. The other is the *target*.
enum class Program : u8 { hmmsearch, hmmscan, phmmer, jackhmmer };
inline constexpr std::array<const char*, 4> kProgramNames{"hmmsearch", "hmmscan", "phmmer",
                                                          "jackhmmer"};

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
  Program program;
  std::string models_path, sequences_path;
  std::shared_ptr<const Library> models;

  KernelOptions kernels;
  bool uses_null2;

  Thresholds thresholds;
  std::optional<size_t> cutoff;  // which of the models' own thresholds are used instead
  std::optional<double> targets, domain_targets;

  bool shows_alignments, prefers_accessions;
  int text_width;  // 0 for no limit
  std::string alignment_path;
  std::string settings, command;  // to be recorded in the outputs
  bool keeps_alignments;          // some output needs them

  const char* name() const { return kProgramNames[static_cast<size_t>(program)]; }
  bool scans() const { return program == Program::hmmscan; }
  const std::string& queries_path() const { return scans() ? sequences_path : models_path; }
  const std::string& targets_path() const { return scans() ? models_path : sequences_path; }

  Thresholds thresholds_for(int model) const {
    if (!cutoff) return thresholds;
    const auto [sequence, domain] = models->head(model).cutoffs[*cutoff].value_or(Cutoff{});
    return {{0, sequence}, {0, sequence}, {0, domain}, {0, domain}};
  }
  bool ranks_by_score() const { return cutoff || thresholds.include.score; }
};

}  // namespace flowrun::hmm
