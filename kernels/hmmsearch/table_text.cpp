#include <fmt/chrono.h>
#include <tbb/parallel_for.h>

#include <filesystem>

#include "kernels/hmmsearch/text.hpp"

namespace flowrun::hmm {
namespace {

std::string_view or_dash(std::string_view text) { return text.empty() ? "-" : text; }

std::string model_fields(const Model& model) {
  return fmt::format("{:<20} {:<10}", model.name, or_dash(model.accession));
}

Text target_rows(const Ranked& ranked) {
  const size_t width = std::max<size_t>(20, ranked.longest_name());
  const std::string model = model_fields(ranked.model);
  return ranked.for_reported([&](std::string& text, size_t k) {
    const Hit& hit = *ranked.found.hits[k];
    print(text, "{:<{}} {:<10} {} {} {} {:5.1f} {:3} {:3} {:3} {:3} {:3} {:3} {:3} {}\n",
          hit.name(), width, "-", model, score_text(hit.score, ranked.spaces.targets),
          score_text(hit.domains[hit.best].score, ranked.spaces.targets), hit.parse.expected,
          hit.parse.regions, hit.sampled, hit.overlaps, hit.domains.size(), hit.domains.size(),
          hit.reported_domains, hit.included_domains, or_dash(hit.description()));
  });
}

Text domain_rows(const Ranked& ranked) {
  const size_t width = std::max<size_t>(20, ranked.longest_name());
  const std::string model = model_fields(ranked.model);
  return ranked.for_reported([&](std::string& text, size_t k) {
    const Hit& hit = *ranked.found.hits[k];
    const std::string pair =
        fmt::format("{:<{}} {:<10} {:5} {} {:5} {}", hit.name(), width, "-", hit.letters.size(),
                    model, ranked.model.nodes, score_text(hit.score, ranked.spaces.targets));
    for (int ordinal = 0; const Domain& domain : hit.domains) {
      if (!domain.reported) continue;
      const Segment& aligned = domain.aligned;
      print(text, "{} {:3} {:3} {:9.2g} {} {:5} {:5} {:5} {:5} {:5} {:5} {:4.2f} {}\n", pair,
            ++ordinal, hit.reported_domains,
            std::exp(domain.score.log_p) * ranked.spaces.domain_targets,
            score_text(domain.score, ranked.spaces.targets), aligned.first_node, aligned.last_node,
            aligned.first, aligned.last, domain.first, domain.last, domain.accuracy,
            or_dash(hit.description()));
    }
  });
}

std::string closing_lines(const Search& search) {
  std::error_code unknown;
  return fmt::format(R"(#
# Program:         hmmsearch
# Version:         3.3.2 (its format, written by flowrun)
# Pipeline mode:   SEARCH
# Query file:      {0}
# Target file:     {1}
# Option settings: flowrun-hmmsearch {0} {1}
# Current dir:     {2}
# Date:            {3:%a %b %e %T %Y}
# [ok]
)",
                     search.models_path, search.targets_path,
                     std::filesystem::current_path(unknown).string(),
                     fmt::localtime(std::time(nullptr)));
}

constexpr const char* kTargetCaptions =
    "#                                                               --- full sequence ---- ---"
    " best 1 domain ---- --- domain number estimation ----\n"
    "# target name        accession  query name           accession    E-value  score  bias   E"
    "-value  score  bias   exp reg clu  ov env dom rep inc description of target\n"
    "#------------------- ---------- -------------------- ---------- --------- ------ ----- ---"
    "------ ------ -----   --- --- --- --- --- --- --- --- ---------------------\n";
constexpr const char* kDomainCaptions =
    "#                                                                            --- full sequ"
    "ence --- -------------- this domain -------------   hmm coord   ali coord   env coord\n"
    "# target name        accession   tlen query name           accession   qlen   E-value  sco"
    "re  bias   #  of  c-Evalue  i-Evalue  score  bias  from    to  from    to  from    to  acc"
    " description of target\n"
    "#------------------- ---------- ----- -------------------- ---------- ----- --------- ----"
    "-- ----- --- --- --------- --------- ------ ----- ----- ----- ----- ----- ----- ----- ----"
    " ---------------------\n";

}  // namespace

std::string score_text(const Score& score, double space) {
  return fmt::format("{:9.2g} {:6.1f} {:5.1f}", std::exp(score.log_p) * space, score.bits,
                     score.bias);
}

size_t Ranked::longest_name() const {
  size_t longest = 0;
  for (const auto& hit : found.hits)
    longest = std::max(longest, hit->reported ? hit->name().size() : 0);
  return longest;
}

Text Ranked::for_reported(const std::function<void(std::string&, size_t)>& of) const {
  constexpr size_t kHitsAtOnce = 128;
  Text pieces(found.hits.size() / kHitsAtOnce + 1);
  tbb::parallel_for(size_t{0}, pieces.size(), [&](size_t piece) {
    for (size_t k = piece * kHitsAtOnce; k < std::min((piece + 1) * kHitsAtOnce, found.hits.size());
         ++k) {
      if (found.hits[k]->reported) of(pieces[piece], k);
    }
  });
  std::erase(pieces, "");
  return pieces;
}

TextFormat target_table() {
  return {[](const Search&) { return std::string{kTargetCaptions}; }, target_rows, closing_lines};
}

TextFormat domain_table() {
  return {[](const Search&) { return std::string{kDomainCaptions}; }, domain_rows, closing_lines};
}

}  // namespace flowrun::hmm
