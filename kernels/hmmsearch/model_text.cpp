// The text formats of profiles: HMMER 3's, which lists -ln of each probability, and HMMER 2's,
// which lists 1000 log2 of odds and has no statistics of use.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <flowrun/errors.hpp>
#include <limits>
#include <numeric>
#include <set>

#include "kernels/hmmsearch/calibration.hpp"
#include "kernels/hmmsearch/model_file.hpp"
#include "runtime/base/text.hpp"

namespace flowrun::hmm {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr f32 kNever = -std::numeric_limits<f32>::infinity();
constexpr char kHmmer2 = '2';  // in place of a version's letter

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

template <class T>
std::optional<T> number_in(std::string_view text) {
  T value{};
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

// Turns HMMER 2's scores into probabilities that add up to 1.
void normalise(std::span<f32> shares) {
  for (f32& share : shares) share = std::exp2(share / 1000);
  const f32 sum = std::accumulate(shares.begin(), shares.end(), 0.0F);
  for (f32& share : shares) share = sum > 0 ? share / sum : 0;
}

class ModelParser {
 public:
  ModelParser(std::string_view text, const std::string& file, int64_t lines_before)
      : rest_{text}, file_{file}, number_{lines_before} {}

  // None if there are only blanks and comments.
  std::vector<Model> parse() {
    if (!find_line()) return {};
    read_version();
    while (read_header_line()) {
    }
    next_line();  // the second line of captions
    version_ == kHmmer2 ? read_hmmer2_nodes() : read_nodes();
    next_line();
    if (words_[0] != "//") fail(fmt::format("expected '//' after node {}", model_.nodes));
    if (version_ == kHmmer2) calibrate(model_, kDefaultSeed);
    std::vector<Model> one;
    one.push_back(std::move(model_));
    return one;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    const std::string which = model_.name.empty() ? "" : fmt::format("model '{}': ", model_.name);
    throw JobError{{fmt::format("{}:{}", file_, number_)}, which + problem};
  }

  bool find_line() {
    for (words_.clear(); words_.empty(); ++number_) {
      if (rest_.empty()) return false;
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
      for (auto at = line.begin(); (at = std::find_if_not(at, line.end(), is_blank)) != line.end();)
        at = words_.emplace_back(at, std::find_if(at, line.end(), is_blank)).end();
      if (!words_.empty() && words_[0].starts_with('#')) words_.clear();
    }
    return true;
  }

  void next_line() {
    if (!find_line()) fail("it is truncated: the file ends before its '//'");
  }

  std::string_view word(size_t k) const {
    if (k >= words_.size()) fail(fmt::format("the {} line lacks a value", words_[0]));
    return words_[k];
  }

  template <class T>
  T number(std::string_view text) const {
    const std::optional<T> value = number_in<T>(text);
    if (!value) fail(fmt::format("expected a number, not '{}'", text));
    return *value;
  }

  void read_version() {
    model_.line = number_;
    const std::string_view format = words_[0];
    if (format.starts_with('>'))
      fail("this is FASTA, not a profile file; are the arguments swapped?");
    const bool is_third =
        format.starts_with("HMMER3/") && format.size() == 8 && format[7] >= 'a' && format[7] <= 'f';
    if (!is_third && format != "HMMER2.0")
      fail("expected a profile, whose first word is HMMER2.0 or one of HMMER3/a to HMMER3/f");
    version_ = is_third ? format[7] : kHmmer2;
  }

  // Returns false at the header's end.
  bool read_header_line() {
    next_line();
    const std::string_view tag = words_[0];
    if (tag == "HMM") return check_header(), false;
    if (tag == "//") fail("it is truncated: it ends within its header");
    if (tag == "NAME") model_.name = word(1);
    if (tag == "ACC") model_.accession = word(1);
    if (tag == "DESC" && words_.size() > 1)
      model_.description = {words_[1].begin(), words_.back().end()};
    if (tag == "LENG") {
      model_.nodes = number<int>(word(1));
      if (model_.nodes < 1 || model_.nodes > kMostNodes)
        fail(fmt::format("LENG must be from 1 to {}", kMostNodes));
    }
    if (tag == "ALPH" && lower_case(word(1)) != "amino")
      fail(
          fmt::format("its alphabet is {}, but only protein (amino) models are searched", word(1)));
    if (const auto* found = std::ranges::find(kCutoffTags, tag); found != kCutoffTags.end())
      model_.cutoffs[found - kCutoffTags.begin()] = cutoff();
    if (tag == "NULE" && version_ == kHmmer2) {
      expect_words(1 + null_scores_.size(), "the NULE line");
      read_scores(null_scores_, 1);
    }
    if (tag == "STATS") return read_statistics(), true;
    if (tag != "RF" && tag != "CS" && tag != "CONS") return seen_.emplace(tag), true;
    if (lower_case(word(1)) == "yes") seen_.emplace(tag);
    return true;
  }

  // One that isn't two numbers is an error only for a search that asks for it.
  std::optional<Cutoff> cutoff() const {
    if (words_.size() < 3) return std::nullopt;
    const auto score = [&](size_t k) {
      return number_in<f32>(words_[k].substr(0, words_[k].find(';')));
    };
    const std::optional<f32> sequence = score(1);
    const std::optional<f32> domain = score(2);
    if (!sequence || !domain) return std::nullopt;
    return Cutoff{*sequence, *domain};
  }

  f32 slope(size_t k) const {
    const auto value = number<f32>(word(k));
    if (value <= 0) fail("the last value of a STATS line must be more than 0");
    return value;
  }

  void read_statistics() {
    const std::string_view which = word(2);
    const auto first = number<f32>(word(3));
    if (which == "MSV") model_.msv = {first, slope(4)};
    if (which == "VITERBI") model_.viterbi = {first, slope(4)};
    if (which == "FORWARD") model_.forward = {first, slope(4)};
    // Format 3/a has these instead.
    if (which == "VLAMBDA")
      model_.msv.slope = model_.viterbi.slope = model_.forward.slope = slope(3);
    if (which == "VMU") model_.msv.location = model_.viterbi.location = first;
    if (which == "FTAU") model_.forward.location = first;
    seen_.insert(fmt::format("STATS {} {}", word(1), which));
  }

  void check_header() const {
    const auto require = [&](std::initializer_list<const char*> tags) {
      for (const char* tag : tags) {
        if (!seen_.contains(tag)) fail(fmt::format("its header has no {} line", tag));
      }
    };
    require({"NAME", "LENG", "ALPH"});
    if (version_ == kHmmer2) return require({"NULE"});
    if (version_ == 'a')
      return require({"STATS LOCAL VLAMBDA", "STATS LOCAL VMU", "STATS LOCAL FTAU"});
    require({"STATS LOCAL MSV", "STATS LOCAL VITERBI", "STATS LOCAL FORWARD"});
  }

  // A comment may follow them.
  void expect_words(size_t count, const char* what) const {
    if (words_.size() == count || (words_.size() > count && words_[count].starts_with('#'))) return;
    const bool cut_short = words_[0] == "//" || rest_.find_first_not_of(kSpaces) == rest_.npos;
    fail(fmt::format("{}{} must have {} fields, not {}", cut_short ? "it is truncated: " : "", what,
                     count, words_.size()));
  }

  void expect_node(int node) const {
    if (number<int>(words_[0]) != node) fail(fmt::format("expected node {}", node));
  }

  void read_nodes() {
    next_line();
    if (words_[0] == "COMPO") {
      read_probabilities(model_.composition, 1, 0, "the COMPO line");
      next_line();
    }
    read_rest_of_node();
    for (int node = 1; node <= model_.nodes; ++node) {
      read_matches(node);
      next_line();
      read_rest_of_node();
    }
  }

  void read_probabilities(std::span<f32> to, size_t before, size_t after, const char* what) const {
    expect_words(before + to.size() + after, what);
    for (size_t k = 0; k < to.size(); ++k) {
      const std::string_view text = words_[before + k];
      to[k] = text == "*" ? 0 : std::exp(-number<f32>(text));
      if (to[k] > 1.001F) fail(fmt::format("'{}' stands for a probability of more than 1", text));
    }
  }

  void read_matches(int node) {
    const size_t annotations = 3 + std::max(version_ - 'd', 0);
    next_line();
    Emissions& match = model_.matches.emplace_back();
    read_probabilities(match, 1, annotations, "a line of match emissions");
    expect_node(node);
    const auto columns = std::span{words_}.subspan(1 + match.size(), annotations);
    const bool has_consensus = version_ >= 'e' && seen_.contains("CONS");
    model_.consensus += has_consensus ? columns[1][0] : consensus_of(match);
    if (seen_.contains("RF")) model_.reference += columns[version_ >= 'e' ? 2 : 1][0];
    if (seen_.contains("CS")) model_.structure += columns.back()[0];
  }

  void read_rest_of_node() {
    expect_words(kResidues.size(), "a line of insert emissions");
    next_line();
    NodeTransitions listed{};
    read_probabilities(listed, 0, 0, "a line of transitions");
    model_.transitions.push_back(transitions_from(listed));
  }

  void read_scores(std::span<f32> to, size_t before) const {
    constexpr f32 kHighest = 50'000;  // so that the odds of a sum of two are finite
    for (size_t k = 0; k < to.size(); ++k) {
      const std::string_view text = words_[before + k];
      if (text != "*" && number<f32>(text) > kHighest)
        fail(fmt::format("the score {} is too high", text));
      to[k] = text == "*" ? kNever : number<f32>(text);
    }
  }

  // A node's own entry and exit are left out, since alignment is local.
  void read_hmmer2_nodes() {
    NodeTransitions listed{0, 0, 0, 0, kNever, 0, kNever};
    const auto keep_transitions = [&] {
      normalise(std::span{listed}.first(3));
      normalise(std::span{listed}.subspan(3, 2));
      normalise(std::span{listed}.last(2));
      model_.transitions.push_back(transitions_from(listed));
    };
    next_line();
    expect_words(3, "the line of first transitions");
    read_scores(std::span{listed}.first(3), 0);
    keep_transitions();
    for (int node = 1; node <= model_.nodes; ++node) {
      Emissions& match = model_.matches.emplace_back();
      next_line();
      // The last field, a column's number, may be missing.
      if (words_.size() != 2 + match.size())
        expect_words(1 + match.size(), "a line of match emissions");
      expect_node(node);
      read_scores(match, 1);
      for (size_t a = 0; a < match.size(); ++a) match[a] += null_scores_[a];
      normalise(match);
      model_.consensus += consensus_of(match);
      next_line();
      expect_words(1 + match.size(), "a line of insert emissions");
      if (seen_.contains("RF")) model_.reference += words_[0][0];
      next_line();
      expect_words(3 + listed.size(), "a line of transitions");
      if (seen_.contains("CS")) model_.structure += words_[0][0];
      read_scores(listed, 1);
      keep_transitions();
    }
  }

  std::string_view rest_;
  const std::string& file_;
  int64_t number_;
  std::vector<std::string_view> words_;
  char version_ = 0;
  std::set<std::string, std::less<>> seen_;
  Emissions null_scores_{};
  Model model_;
};

}  // namespace

ModelSyntax text_profiles() {
  return {[](std::string_view text) {
            const size_t mark = text.find("\n//");
            return mark == text.npos ? 0 : mark + 3;
          },
          [](std::string_view text, const std::string& file, int64_t lines_before) {
            return ModelParser{text, file, lines_before}.parse();
          }};
}

}  // namespace flowrun::hmm
