#include "kernels/hmmsearch/text.hpp"

namespace flowrun::hmm {
namespace {

// What is left of a line once `taken` columns are used, but at least `least`.
size_t room(const Search& search, size_t taken, int least) {
  if (search.text_width == 0) return std::string::npos;
  return std::max(search.text_width - static_cast<int>(taken), least);
}

std::string banner(const Search& search) {
  const char* rule = "# - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - -";
  return fmt::format(R"(# hmmsearch :: search profile(s) against a sequence database
# HMMER 3.3.2 (its format, written by flowrun); http://hmmer.org/
{0}
# query HMM file:                  {1}
# target sequence database:        {2}
{0}

)",
                     rule, search.models_path, search.targets_path);
}

void append(Text& text, Text more, const char* if_empty) {
  if (more.empty()) text.emplace_back(if_empty);
  std::ranges::move(more, std::back_inserter(text));
}

void add_score_list(Text& text, const Ranked& ranked) {
  const size_t width = std::max<size_t>(8, ranked.longest_name());
  const auto& hits = ranked.found.hits;
  print(text.back(), R"(Scores for complete sequences (score includes all domains):
   --- full sequence ---   --- best 1 domain ---    -#dom-
    E-value  score  bias    E-value  score  bias    exp  N  {1:<{0}} Description
    ------- ------ -----    ------- ------ -----   ---- --  {2:<{0}} -----------
)",
        width, "Sequence", "--------");
  const auto excluded =
      std::ranges::find_if(hits, [](const auto& hit) { return hit->reported && !hit->included; });
  Text rows = ranked.for_reported([&](std::string& row, size_t k) {
    const Hit& hit = *hits[k];
    if (hits.begin() + static_cast<int64_t>(k) == excluded)
      row += "  ------ inclusion threshold ------\n";
    print(row, "  {}  {}  {:5.1f} {:2}  {:<{}}  {}\n", score_text(hit.score, ranked.spaces.targets),
          score_text(hit.domains[hit.best].score, ranked.spaces.targets), hit.parse.expected,
          hit.reported_domains, hit.name(), width,
          hit.description().substr(0, room(ranked.search, width + 61, 32)));
  });
  append(text, std::move(rows), "\n   [No hits detected that satisfy reporting thresholds]\n");
}

// An alignment's lines, before they are cut into blocks.
struct Picture {
  std::string structure, reference, model, middle, target, posterior;
};

Picture draw(const Model& model, const Hit& hit, const Domain& domain) {
  Picture picture;
  int node = domain.aligned.first_node;
  int position = domain.aligned.first;
  for (const u8 column : domain.columns) {
    const int state = column / 16;
    const auto note = [&](std::string& line, const std::string& of) {
      if (!of.empty()) line += state == kInsert ? '.' : of[node - 1];
    };
    note(picture.structure, model.structure);
    note(picture.reference, model.reference);
    note(picture.model, model.consensus);
    const char letter = state == kDelete ? '-' : hit.letters[position++ - 1];
    const int symbol = letter & 31;
    if (state != kMatch) {
      picture.middle += ' ';
    } else if (std::tolower(model.consensus[node - 1]) == (letter | 32)) {
      picture.middle += model.consensus[node - 1];
    } else {
      picture.middle += model.favours(node, symbol) ? '+' : ' ';
    }
    if (state == kDelete || symbol == 0) {
      picture.target += state == kDelete ? '-' : letter == '@' ? '*' : '~';
    } else {
      picture.target += static_cast<char>(symbol | (state == kInsert ? 96 : 64));
    }
    picture.posterior += state == kDelete ? '.' : "0123456789*"[column % 16];
    if (state != kInsert) ++node;
  }
  return picture;
}

void print_alignment(std::string& text, const Ranked& ranked, const Hit& hit,
                     const Domain& domain) {
  const Model& model = ranked.model;
  const std::string& name =
      ranked.search.prefers_accessions && !model.accession.empty() ? model.accession : model.name;
  const Picture picture = draw(model, hit, domain);
  const size_t names = std::max(name.size(), hit.name().size());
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
    numbered(hit.name(), picture.target, '-', position);
    plain(picture.posterior, " PP");
    text += '\n';
  }
}

void print_domains(std::string& text, const Ranked& ranked, const Hit& hit) {
  print(text, ">> {}  {}\n", hit.name(),
        hit.description().substr(0, room(ranked.search, hit.name().size() + 5, 32)));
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
  const int64_t length = std::ssize(hit.letters);
  std::string alignments = "\n  Alignments for each domain:\n";
  for (int ordinal = 0; const Domain& domain : hit.domains) {
    if (!domain.reported) continue;
    const double p = std::exp(domain.score.log_p);
    print(text, " {:3} {} {:6.1f} {:5.1f} {:9.2g} {:9.2g} {} {} {} {:4.2f}\n", ++ordinal,
          domain.included ? '!' : '?', domain.score.bits, domain.score.bias,
          p * ranked.spaces.domain_targets, p * ranked.spaces.targets,
          span(domain.aligned.first_node, domain.aligned.last_node, ranked.model.nodes),
          span(domain.aligned.first, domain.aligned.last, length),
          span(domain.first, domain.last, length), domain.accuracy);
    if (!ranked.search.shows_alignments) continue;
    print(alignments, "  == domain {}  score: {:.1f} bits;  conditional E-value: {:.2g}\n", ordinal,
          domain.score.bits, p * ranked.spaces.domain_targets);
    print_alignment(alignments, ranked, hit, domain);
  }
  text += ranked.search.shows_alignments ? alignments : "\n";
}

std::string statistics(const Ranked& ranked) {
  const Search& search = ranked.search;
  const int64_t targets = ranked.all.targets;
  std::string text = fmt::format(R"(Internal pipeline statistics summary:
-------------------------------------
Query model(s):              {:15}  ({} nodes)
Target sequences:            {:15}  ({} residues searched)
)",
                                 1, ranked.model.nodes, targets, ranked.all.residues.load());
  const auto passed = [&](const char* filter, Verdict verdict, double p) {
    const int64_t count = ranked.found.passed[verdict];
    print(text, "{:<29}{:15}  ({:.6g}); expected {:.1f} ({:.6g})\n",
          fmt::format("Passed {} filter:", filter), count,
          static_cast<double>(count) / static_cast<double>(std::max<int64_t>(targets, 1)),
          p * static_cast<double>(targets), p);
  };
  passed("MSV", kPassedMsv, search.msv_p);
  passed("bias", kPassedBias, search.msv_p);
  passed("Vit", kPassedViterbi, search.viterbi_p);
  passed("Fwd", kPassedForward, search.forward_p);
  print(text, "Initial search space (Z):    {:15.0f}  [{}]\n", ranked.spaces.targets,
        search.targets ? "as set by --Z on cmdline" : "actual number of targets");
  print(text, "Domain search space  (domZ): {:15.0f}  [{}]\n", ranked.spaces.domain_targets,
        search.domain_targets ? "as set by --domZ on cmdline"
                              : "number of targets reported over threshold");
  return text;
}

Text query_text(const Ranked& ranked) {
  const Model& model = ranked.model;
  Text text{fmt::format("Query:       {}  [M={}]\n", model.name, model.nodes)};
  if (!model.accession.empty()) print(text.back(), "Accession:   {}\n", model.accession);
  if (!model.description.empty()) print(text.back(), "Description: {}\n", model.description);
  add_score_list(text, ranked);
  print(text.back(), "\n\nDomain annotation for each sequence{}:\n",
        ranked.search.shows_alignments ? " (and alignments)" : "");
  Text domains = ranked.for_reported(
      [&](std::string& part, size_t k) { print_domains(part, ranked, *ranked.found.hits[k]); });
  append(text, std::move(domains),
         "\n   [No targets detected that satisfy reporting thresholds]\n");
  print(text.back(), "\n\n{}//\n", statistics(ranked));
  return text;
}

}  // namespace

TextFormat main_text() {
  return {banner, query_text, [](const Search&) { return std::string{"[ok]\n"}; }};
}

}  // namespace flowrun::hmm
