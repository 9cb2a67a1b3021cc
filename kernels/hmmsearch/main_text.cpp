#include "kernels/hmmsearch/letters.hpp"
#include "kernels/hmmsearch/text.hpp"

namespace flowrun::hmm {
namespace {

// What is left of a line once `taken` columns are used, but at least `least`.
size_t room(const Search& search, size_t taken, int least) {
  if (search.text_width == 0) return std::string::npos;
  return std::max(search.text_width - static_cast<int>(taken), least);
}

std::string opening_lines(const Findings& findings) {
  const Search& search = *findings.search;
  return fmt::format(
      "{}# {:<33}{}\n# {:<33}{}\n{}{}\n", banner_of(search.program),
      search.program == Program::hmmsearch ? "query HMM file:" : "query sequence file:",
      search.queries_path(),
      search.scans() ? "target HMM database:" : "target sequence database:", search.targets_path(),
      search.settings, kRule);
}

void add_score_list(const Ranked& ranked, Text& text) {
  const Search& search = ranked.search;
  const size_t width = std::max<size_t>(8, ranked.longest_label);
  print(text.held, R"(Scores for complete {3} (score includes all domains):
   --- full sequence ---   --- best 1 domain ---    -#dom-
    E-value  score  bias    E-value  score  bias    exp  N  {1:<{0}} Description
    ------- ------ -----    ------- ------ -----   ---- --  {2:<{0}} -----------
)",
        width, search.scans() ? "Model" : "Sequence", "--------",
        search.scans() ? "sequence" : "sequences");
  const int64_t excluded = ranked.first_excluded();
  text.add_each(ranked.size(), [&](std::string& row, int64_t rank) {
    const Hit hit = ranked.hit(rank);
    const Party target = ranked.target(hit);
    const bool is_new = search.program == Program::jackhmmer && hit.included;
    if (rank == excluded) row += "  ------ inclusion threshold ------\n";
    print(row, "{} {}  {}  {:5.1f} {:2}  {:<{}}  {}\n", is_new ? '+' : ' ',
          score_text(hit.score, ranked.targets),
          score_text(hit.domains[hit.best].score, ranked.targets), hit.parse.expected,
          hit.reported_domains, target.label(search), width,
          target.description.substr(0, room(search, width + 61, 32)));
  });
  if (ranked.size() == 0)
    text.held += "\n   [No hits detected that satisfy reporting thresholds]\n";
}

// An alignment's lines, before they are cut into blocks.
struct Picture {
  std::string structure, reference, model, middle, target, posterior;
};

Picture draw(const Model& model, const Domain& domain) {
  Picture picture;
  int node = domain.aligned.first_node;
  auto next_letter = domain.letters.begin();
  for (const u8 column : domain.columns) {
    const State state = state_of(column);
    const auto note = [&](std::string& line, const std::string& of) {
      if (!of.empty()) line += state == kInsert ? '.' : of[node - 1];
    };
    note(picture.structure, model.structure);
    note(picture.reference, model.reference);
    note(picture.model, model.consensus);
    const char letter = state == kDelete ? '-' : shown_letter(*next_letter++);
    if (state != kMatch) {
      picture.middle += ' ';
    } else if (std::toupper(model.consensus[node - 1]) == letter) {
      picture.middle += model.consensus[node - 1];
    } else {
      picture.middle += model.favours(node, next_letter[-1] & 31) ? '+' : ' ';
    }
    picture.target += state == kInsert ? static_cast<char>(std::tolower(letter)) : letter;
    picture.posterior += state == kDelete ? '.' : posterior_letter(tenths_of(column));
    if (state != kInsert) ++node;
  }
  return picture;
}

void print_alignment(std::string& text, const Ranked& ranked, const Model& model, const Hit& hit,
                     const Domain& domain) {
  const std::string_view name = ranked.model(hit).label(ranked.search);
  const std::string_view sequence = ranked.sequence(hit).name;
  const Picture picture = draw(model, domain);
  const size_t names = std::max(name.size(), sequence.size());
  const size_t digits =
      std::to_string(std::max(domain.aligned.last, domain.aligned.last_node)).size();
  const size_t block = room(ranked.search, names + 2 * digits + 5, 40);
  int node = domain.aligned.first_node;
  int position = domain.aligned.first;
  for (size_t at = 0; at < picture.model.size(); at += std::min(block, picture.model.size())) {
    const auto plain = [&](const std::string& line, const char* label) {
      if (line.empty()) return;
      print(text, "  {:{}} {}{}\n", "", names + digits + 1, line.substr(at, block), label);
    };
    const auto numbered = [&](std::string_view label, const std::string& line, char gap,
                              int& next) {
      const std::string part = line.substr(at, block);
      const int first = next;
      next += static_cast<int>(std::ssize(part) - std::ranges::count(part, gap));
      const auto shown = [&](int n) {
        return next > first || gap == '.' ? std::to_string(n) : "-";
      };
      print(text, "  {:>{}} {:>{}} {} {:<{}}\n", label, names, shown(first), digits, part,
            shown(next - 1), digits);
    };
    plain(picture.structure, " CS");
    plain(picture.reference, " RF");
    numbered(name, picture.model, '.', node);
    plain(picture.middle, "");
    numbered(sequence, picture.target, '-', position);
    plain(picture.posterior, " PP");
    text += '\n';
  }
}

// Without a model, it shows no alignments.
void print_domains(std::string& text, const Ranked& ranked, const Model* model, const Hit& hit) {
  const Party target = ranked.target(hit);
  const std::string_view label = target.label(ranked.search);
  print(text, ">> {}  {}\n", label,
        target.description.substr(0, room(ranked.search, label.size() + 5, 32)));
  if (hit.reported_domains == 0) {
    text +=
        "   [No individual domains that satisfy reporting thresholds (although complete target "
        "did)]\n\n";
    return;
  }
  text +=
      "   #    score  bias  c-Evalue  i-Evalue hmmfrom  hmm to    alifrom  ali to    envfrom  env "
      "to     acc\n ---   ------ ----- --------- --------- ------- -------    ------- -------    "
      "------- -------    ----\n";
  const auto span = [](int first, int last, int64_t size) {
    return fmt::format("{:7} {:7} {}{}", first, last, first == 1 ? '[' : '.',
                       last == size ? ']' : '.');
  };
  std::string alignments = "\n  Alignments for each domain:\n";
  for (int ordinal = 0; const Domain& domain : hit.domains) {
    if (!domain.reported) continue;
    const double p = std::exp(domain.score.log_p);
    print(text, " {:3} {} {:6.1f} {:5.1f} {:9.2g} {:9.2g} {} {} {} {:4.2f}\n", ++ordinal,
          domain.included ? '!' : '?', domain.score.bits, domain.score.bias,
          p * ranked.domain_targets, p * ranked.targets,
          span(domain.aligned.first_node, domain.aligned.last_node, ranked.model(hit).length),
          span(domain.aligned.first, domain.aligned.last, hit.length),
          span(domain.first, domain.last, hit.length), domain.accuracy);
    if (model == nullptr) continue;
    print(alignments, "  == domain {}  score: {:.1f} bits;  conditional E-value: {:.2g}\n", ordinal,
          domain.score.bits, p * ranked.domain_targets);
    print_alignment(alignments, ranked, *model, hit, domain);
  }
  text += model != nullptr ? alignments : "\n";
}

// How many targets and domains are significant.
struct Included {
  std::atomic<int64_t> targets = 0, domains = 0;
};

void add_domains(const Ranked& ranked, Text& text, Included& included) {
  const Search& search = ranked.search;
  print(text.held, "\n\nDomain annotation for each {}{}:\n", search.scans() ? "model" : "sequence",
        search.shows_alignments ? " (and alignments)" : "");
  if (ranked.size() == 0) {
    text.held += "\n   [No targets detected that satisfy reporting thresholds]\n";
    return;
  }
  const auto to_draw = [&](int64_t model) -> std::shared_ptr<const Model> {
    if (!search.shows_alignments) return nullptr;
    return std::make_shared<Model>(search.models->load(static_cast<int>(model)));
  };
  const auto query_model = search.scans() ? nullptr : to_draw(ranked.number);
  text.add_each(ranked.size(), [&](std::string& part, int64_t rank) {
    const Hit hit = ranked.hit(rank);
    print_domains(part, ranked, search.scans() ? to_draw(hit.model).get() : query_model.get(), hit);
    included.targets += hit.included ? 1 : 0;
    included.domains += hit.included_domains;
  });
}

void print_statistics(std::string& text, const Ranked& ranked) {
  const Search& search = ranked.search;
  const int64_t targets = ranked.all.targets();
  const auto counted = [&](const char* what, int64_t count, int64_t parts, const char* unit) {
    print(text, "{:<29}{:15}  ({} {})\n", what, count, parts, unit);
  };
  text += "\n\nInternal pipeline statistics summary:\n-------------------------------------\n";
  if (search.scans()) {
    counted("Query sequence(s):", 1, ranked.query.length, "residues searched");
    counted("Target model(s):", targets, search.models->nodes(), "nodes");
  } else {
    counted("Query model(s):", 1, ranked.query.length, "nodes");
    counted("Target sequences:", targets, ranked.all.residues, "residues searched");
  }
  const auto passed = [&](const char* filter, int64_t count, double p) {
    print(text, "{:<29}{:15}  ({:.6g}); expected {:.1f} ({:.6g})\n",
          fmt::format("Passed {} filter:", filter), count,
          static_cast<double>(count) / static_cast<double>(std::max<int64_t>(targets, 1)),
          p * static_cast<double>(targets), p);
  };
  const Verdicts& last = ranked.tally.verdicts;
  const KernelOptions& filters = search.kernels;
  passed("MSV", last[kPassedMsv] + last[kPassedBias] + last[kPassedViterbi], filters.msv_p);
  passed("bias", last[kPassedBias] + last[kPassedViterbi], filters.msv_p);
  passed("Vit", last[kPassedViterbi], filters.viterbi_p);
  passed("Fwd", last[kPassedForward], filters.forward_p);
  print(text, "Initial search space (Z):    {:15.0f}  [{}]\n", ranked.targets,
        search.targets ? "as set by --Z on cmdline" : "actual number of targets");
  print(text, "Domain search space  (domZ): {:15.0f}  [{}]\n", ranked.domain_targets,
        search.domain_targets ? "as set by --domZ on cmdline"
                              : "number of targets reported over threshold");
}

std::string alignment_note(const Search& search, int64_t rows) {
  if (search.alignment_path.empty()) return "";
  if (rows == 0) return "# No hits satisfy inclusion thresholds; no alignment saved\n";
  return fmt::format("# Alignment of {} hits satisfying inclusion thresholds saved to: {}\n", rows,
                     search.alignment_path);
}

void print_ending(std::string& text, const Search& search, const Included& included) {
  if (search.program != Program::jackhmmer)
    return print(text, "//\n{}", alignment_note(search, included.domains));
  const int64_t rows = included.domains + 1;
  print(text, R"(
@@ New targets included:   {}
@@ New alignment includes: {} subseqs (was 1), including original query
{}{}//
)",
        included.targets.load(), rows,
        included.targets == 0 ? "@@\n@@ CONVERGED (in 1 rounds). \n@@\n\n" : "",
        alignment_note(search, rows));
}

void query_text(const Ranked& ranked, Text& text) {
  const Party& query = ranked.query;
  const Program program = ranked.search.program;
  print(text.held, "Query:       {}  [{}={}]\n", query.name,
        program == Program::hmmsearch ? 'M' : 'L', query.length);
  if (!query.accession.empty()) print(text.held, "Accession:   {}\n", query.accession);
  if (!query.description.empty()) print(text.held, "Description: {}\n", query.description);
  if (program == Program::jackhmmer) text.held += '\n';
  add_score_list(ranked, text);
  Included included;
  add_domains(ranked, text, included);
  print_statistics(text.held, ranked);
  print_ending(text.held, ranked.search, included);
}

}  // namespace

std::string banner_of(Program program) {
  constexpr std::array kPurposes{
      "search profile(s) against a sequence database",
      "search sequence(s) against a profile database",
      "search a protein sequence against a protein database",
      "iteratively search a protein sequence against a protein database"};
  const auto which = static_cast<size_t>(program);
  return fmt::format(R"(# {} :: {}
# HMMER {}; http://hmmer.org/
# This is flowrun, a separate program that stands in for HMMER.
# It is neither made nor supported by HMMER's authors.
{})",
                     kProgramNames[which], kPurposes[which], kVersion, kRule);
}

TextFormat main_text() {
  return {opening_lines, query_text, [](const Findings&) { return std::string{"[ok]\n"}; }};
}

}  // namespace flowrun::hmm
