#include <fmt/chrono.h>
#include <tbb/parallel_sort.h>

#include <ctime>
#include <filesystem>

#include "kernels/hmmsearch/text.hpp"

namespace flowrun::hmm {
namespace {

std::string_view or_dash(std::string_view text) { return text.empty() ? "-" : text; }

// Of the columns of names and accessions. A table's captions have those of its first query.
struct Widths {
  Widths() = default;
  explicit Widths(const Ranked& ranked)
      : target{std::max(kName, ranked.longest_name)},
        target_accession{std::max(kAccession, ranked.longest_accession)},
        query{std::max(kName, ranked.query.name.size())},
        query_accession{std::max(kAccession, ranked.query.accession.size())} {}

  std::string of_target(const Party& party) const {
    return fields(party, target, target_accession);
  }
  std::string of_query(const Party& party) const { return fields(party, query, query_accession); }

  static constexpr size_t kName = 20, kAccession = 10;
  size_t target = kName, target_accession = kAccession;
  size_t query = kName, query_accession = kAccession;

 private:
  static std::string fields(const Party& party, size_t name, size_t accession) {
    return fmt::format("{:<{}} {:<{}}", party.name, name, or_dash(party.accession), accession);
  }
};

// `groups` and the others are for the columns that follow the names.
std::string captions(const Widths& widths, bool has_lengths, std::string_view groups,
                     std::string_view names, std::string_view rules) {
  const auto rule = [](size_t size) { return std::string(size, '-'); };
  const auto length = [&](const char* text) { return has_lengths ? text : ""; };
  const std::string named = fmt::format(
      "{}{} {}{}", widths.of_target({"# target name", "accession", "", 0}), length("  tlen"),
      widths.of_query({"query name", "accession", "", 0}), length("  qlen"));
  return fmt::format("{:<{}} {}\n{} {}\n#{:>{}} {:>{}}{} {:>{}} {:>{}}{} {}\n", "#", named.size(),
                     groups, named, names, rule(Widths::kName - 1), widths.target - 1,
                     rule(Widths::kAccession), widths.target_accession, length(" -----"),
                     rule(Widths::kName), widths.query, rule(Widths::kAccession),
                     widths.query_accession, length(" -----"), rules);
}

std::string target_captions(const Widths& widths) {
  return captions(widths, false,
                  "--- full sequence ---- --- best 1 domain ---- --- domain number estimation ----",
                  "  E-value  score  bias   E-value  score  bias   exp reg clu  ov env dom rep inc "
                  "description of target",
                  "--------- ------ ----- --------- ------ -----   --- --- --- --- --- --- --- --- "
                  "---------------------");
}

std::string domain_captions(const Widths& widths) {
  return captions(widths, true,
                  " --- full sequence --- -------------- this domain -------------   hmm coord   "
                  "ali coord   env coord",
                  "  E-value  score  bias   #  of  c-Evalue  i-Evalue  score  bias  from    to  "
                  "from    to  from    to  acc description of target",
                  "--------- ------ ----- --- --- --------- --------- ------ ----- ----- ----- "
                  "----- ----- ----- ----- ---- ---------------------");
}

void target_rows(const Ranked& ranked, Text& text) {
  const Widths widths{ranked};
  if (ranked.number == 0) text.held += target_captions(widths);
  text.add_each(ranked.size(), [&](std::string& row, int64_t rank) {
    const Hit hit = ranked.hit(rank);
    const Party target = ranked.target(hit);
    print(row, "{} {} {} {} {:5.1f} {:3} {:3} {:3} {:3} {:3} {:3} {:3} {}\n",
          widths.of_target(target), widths.of_query(ranked.query),
          score_text(hit.score, ranked.targets),
          score_text(hit.domains[hit.best].score, ranked.targets), hit.parse.expected,
          hit.parse.regions, hit.sampled, hit.overlaps, hit.domains.size(), hit.domains.size(),
          hit.reported_domains, hit.included_domains, or_dash(target.description));
  });
}

void domain_rows(const Ranked& ranked, Text& text) {
  const Widths widths{ranked};
  if (ranked.number == 0) text.held += domain_captions(widths);
  text.add_each(ranked.size(), [&](std::string& rows, int64_t rank) {
    const Hit hit = ranked.hit(rank);
    const Party target = ranked.target(hit);
    const std::string pair = fmt::format(
        "{} {:5} {} {:5} {}", widths.of_target(target), target.length,
        widths.of_query(ranked.query), ranked.query.length, score_text(hit.score, ranked.targets));
    for (int ordinal = 0; const Domain& domain : hit.domains) {
      if (!domain.reported) continue;
      const Segment& aligned = domain.aligned;
      print(rows, "{} {:3} {:3} {:9.2g} {} {:5} {:5} {:5} {:5} {:5} {:5} {:4.2f} {}\n", pair,
            ++ordinal, hit.reported_domains, std::exp(domain.score.log_p) * ranked.domain_targets,
            score_text(domain.score, ranked.targets), aligned.first_node, aligned.last_node,
            aligned.first, aligned.last, domain.first, domain.last, domain.accuracy,
            or_dash(target.description));
    }
  });
}

// The targets, and then all their domains in order of their own scores.
void pfam_rows(const Ranked& ranked, Text& text) {
  const size_t width = Widths{ranked}.target;
  const std::string rule(Widths::kName - 1, '-');
  const auto scores = [&](const Party& target, const Score& score) {
    return fmt::format("{:<{}}  {:6.1f} {:9.2g}", target.name, width, score.bits,
                       std::exp(score.log_p) * ranked.targets);
  };
  print(text.held, R"(# Sequence scores
# ---------------
#
# {1:<{0}}   bits   E-value   n   exp  bias    description
# {2:>{0}} ------ --------- --- ----- -----    ---------------------
)",
        width - 1, "name", rule);
  std::atomic<int64_t> count = 0;
  text.add_each(ranked.size(), [&](std::string& row, int64_t rank) {
    const Hit hit = ranked.hit(rank);
    const Party target = ranked.target(hit);
    print(row, "{} {:3} {:5.1f} {:5.1f}    {}\n", scores(target, hit.score), hit.domains.size(),
          hit.parse.expected, hit.score.bias, or_dash(target.description));
    count += hit.reported_domains;
  });

  struct Listed {
    double order;
    int64_t rank;
    int domain, ordinal;

    auto operator<=>(const Listed&) const = default;
  };
  const Memory memory = ranked.space.allocate(count * int64_t{sizeof(Listed)});
  const std::span listed(reinterpret_cast<Listed*>(memory.get()), count);
  ranked.for_each([&, next = listed.begin()](int64_t rank, const Hit& hit) mutable {
    for (int k = 0, ordinal = 0; k < std::ssize(hit.domains); ++k) {
      if (hit.domains[k].reported)
        *next++ = {ranked.order_of(hit.domains[k].score), rank, k, ++ordinal};
    }
  });
  tbb::parallel_sort(listed);
  print(text.held, R"(
# Domain scores
# -------------
#
# {1:<{0}}   bits   E-value   hit  bias env-st env-en ali-st ali-en hmm-st hmm-en     description
# {2:>{0}} ------ --------- ----- ----- ------ ------ ------ ------ ------ ------      ---------------------
)",
        width - 1, " name", rule);
  text.add_each(count, [&](std::string& row, int64_t k) {
    const Hit hit = ranked.hit(listed[k].rank);
    const Party target = ranked.target(hit);
    const Domain& domain = hit.domains[listed[k].domain];
    print(row, "{} {:5} {:5.1f} {:6} {:6} {:6} {:6} {:6} {:6}     {}\n",
          scores(target, domain.score), listed[k].ordinal, domain.score.bias, domain.first,
          domain.last, domain.aligned.first, domain.aligned.last, domain.aligned.first_node,
          domain.aligned.last_node, or_dash(target.description));
  });
}

std::string closing_lines(const Findings& findings) {
  const Search& search = *findings.search;
  std::error_code unknown;
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return fmt::format(R"(#
# Program:         {}
# Version:         {}
# Pipeline mode:   {}
# Query file:      {}
# Target file:     {}
# Option settings: {}
# Current dir:     {}
# Date:            {:%a %b %e %T %Y}
# [ok]
)",
                     search.name(), kVersion, search.scans() ? "SCAN" : "SEARCH",
                     search.queries_path(), search.targets_path(), search.command,
                     std::filesystem::current_path(unknown).string(), local);
}

template <auto kCaptions>
std::string captions_if_no_queries(const Findings& findings) {
  return findings.queries() == 0 ? kCaptions({}) : "";
}

}  // namespace

TextFormat target_table() {
  return {captions_if_no_queries<target_captions>, target_rows, closing_lines};
}

TextFormat domain_table() {
  return {captions_if_no_queries<domain_captions>, domain_rows, closing_lines};
}

TextFormat pfam_table() {
  return {[](const Findings&) { return std::string{}; }, pfam_rows, closing_lines};
}

}  // namespace flowrun::hmm
