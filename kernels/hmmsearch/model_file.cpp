// The text format of profiles. A file is cut at its `//` lines, and the models parsed in parallel.
#include <fcntl.h>
#include <fmt/format.h>
#include <tbb/parallel_for.h>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#include <flowrun/errors.hpp>
#include <set>

#include "kernels/hmmsearch/model.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/decompress.hpp"

namespace flowrun::hmm {
namespace {

constexpr int kMostNodes = 100'000;
constexpr std::string_view kSpaces = " \t\r\n";

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

class ModelParser {
 public:
  ModelParser(std::string_view text, const std::string& file, int64_t lines_before)
      : rest_{text}, file_{file}, number_{lines_before} {}

  Model parse() {
    read_version();
    while (read_header_line()) {
    }
    next_line();  // the second line of captions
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
    next_line();
    if (words_[0] != "//") fail(fmt::format("expected '//' after node {}", model_.nodes));
    return std::move(model_);
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    const std::string which = model_.name.empty() ? "" : fmt::format("model '{}': ", model_.name);
    throw JobError{{fmt::format("{}:{}", file_, number_)}, which + problem};
  }

  void next_line() {
    for (words_.clear(); words_.empty(); ++number_) {
      if (rest_.empty()) fail("it is truncated: the file ends before its '//'");
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
      for (auto at = line.begin(); (at = std::find_if_not(at, line.end(), is_blank)) != line.end();)
        at = words_.emplace_back(at, std::find_if(at, line.end(), is_blank)).end();
    }
  }

  std::string_view word(size_t k) const {
    if (k >= words_.size()) fail(fmt::format("the {} line lacks a value", words_[0]));
    return words_[k];
  }

  template <class T>
  T number(std::string_view text) const {
    T value{};
    const auto parsed = std::from_chars(text.begin(), text.end(), value);
    if (parsed.ec != std::errc{} || parsed.ptr != text.end() || !std::isfinite(value))
      fail(fmt::format("expected a number, not '{}'", text));
    return value;
  }

  void read_version() {
    next_line();
    model_.at = fmt::format("{}:{}", file_, number_);
    const std::string_view format = words_[0];
    if (format.starts_with('>'))
      fail("this is FASTA, not a profile file; are the arguments swapped?");
    if (!format.starts_with("HMMER3/") || format.size() != 8 || format[7] < 'b' || format[7] > 'f')
      fail("expected a profile, whose first word is one of HMMER3/b to HMMER3/f");
    version_ = format[7];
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
    if (tag == "ALPH" && lowered(word(1)) != "amino")
      fail(
          fmt::format("its alphabet is {}, but only protein (amino) models are searched", word(1)));
    if (tag == "GA" || tag == "TC" || tag == "NC") {
      const auto score = [&](size_t k) {
        return number<f32>(word(k).substr(0, word(k).find(';')));
      };
      model_.cutoffs[std::string{tag}] = {score(1), score(2)};
    }
    if (tag == "STATS") return read_statistics(), true;
    if (tag != "RF" && tag != "CS" && tag != "CONS") return seen_.emplace(tag), true;
    if (lowered(word(1)) == "yes") seen_.emplace(tag);
    return true;
  }

  static std::string lowered(std::string_view text) {
    std::string lower{text};
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<u8>(c)));
    return lower;
  }

  void read_statistics() {
    const Statistics found{number<f32>(word(3)), number<f32>(word(4))};
    if (found.slope <= 0) fail("the last value of a STATS line must be more than 0");
    if (word(2) == "MSV") model_.msv = found;
    if (word(2) == "VITERBI") model_.viterbi = found;
    if (word(2) == "FORWARD") model_.forward = found;
    seen_.insert(fmt::format("STATS {} {}", word(1), word(2)));
  }

  void check_header() const {
    for (const char* tag : {"NAME", "LENG", "ALPH", "STATS LOCAL MSV", "STATS LOCAL VITERBI",
                            "STATS LOCAL FORWARD"}) {
      if (!seen_.contains(tag)) fail(fmt::format("its header has no {} line", tag));
    }
  }

  void expect_words(size_t count, const char* what) const {
    if (words_.size() == count) return;
    const bool cut_short = words_[0] == "//" || rest_.find_first_not_of(kSpaces) == rest_.npos;
    fail(fmt::format("{}{} must have {} fields, not {}", cut_short ? "it is truncated: " : "", what,
                     count, words_.size()));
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
    if (number<int>(words_[0]) != node) fail(fmt::format("expected node {}", node));
    const auto columns = std::span{words_}.last(annotations);
    if (version_ >= 'e' && seen_.contains("CONS")) {
      model_.consensus += columns[1][0];
    } else {
      const auto* likeliest = std::ranges::max_element(match);
      model_.consensus +=
          static_cast<char>(kResidues[likeliest - match.begin()] | (*likeliest < 0.5F ? 32 : 0));
    }
    if (seen_.contains("RF")) model_.reference += columns[version_ >= 'e' ? 2 : 1][0];
    if (seen_.contains("CS")) model_.structure += columns.back()[0];
  }

  void read_rest_of_node() {
    expect_words(kResidues.size(), "a line of insert emissions");
    next_line();
    std::array<f32, kEntry> listed{};
    read_probabilities(listed, 0, 0, "a line of transitions");
    auto& kept = model_.transitions.emplace_back();
    for (size_t k = 0; const Transition which : {kMM, kMI, kMD, kIM, kII, kDM, kDD})
      kept[which] = listed[k++];
  }

  std::string_view rest_;
  const std::string& file_;
  int64_t number_;
  std::vector<std::string_view> words_;
  char version_ = 0;
  std::set<std::string, std::less<>> seen_;
  Model model_;
};

// The end of the last model that is whole in `text`, or of the first, or else 0.
size_t model_end(std::string_view text, bool last) {
  const size_t mark = last ? text.rfind("\n//") : text.find("\n//");
  return mark == text.npos ? 0 : mark + 3;
}

// Parses the models that make up `text`, and counts its lines.
void parse_all(std::string_view text, const std::string& file, int64_t& lines,
               std::vector<Model>& models) {
  struct Piece {
    std::string_view text;
    int64_t lines = 0;
    std::exception_ptr error{};
  };
  std::vector<Piece> pieces;
  for (; text.find_first_not_of(kSpaces) != text.npos;
       text.remove_prefix(pieces.back().text.size())) {
    const size_t end = model_end(text, false);
    pieces.push_back({text.substr(0, end > 0 ? end : text.npos)});
  }
  tbb::parallel_for(size_t{0}, pieces.size(),
                    [&](size_t k) { pieces[k].lines = std::ranges::count(pieces[k].text, '\n'); });
  for (Piece& piece : pieces) lines += std::exchange(piece.lines, lines);
  const size_t first = models.size();
  models.resize(first + pieces.size());
  tbb::parallel_for(size_t{0}, pieces.size(), [&](size_t k) {
    try {
      models[first + k] = ModelParser{pieces[k].text, file, pieces[k].lines}.parse();
    } catch (const InputError&) {
      pieces[k].error = std::current_exception();
    }
  });
  for (const Piece& piece : pieces) {
    if (piece.error) std::rethrow_exception(piece.error);
  }
}

}  // namespace

std::vector<Model> read_models(const std::string& path, const Stopping& stopping) {
  constexpr size_t kBatchBytes = 32 * MiB;
  if (std::filesystem::is_directory(path)) throw InputError{fmt::format("'{}' is a folder", path)};
  File file = path == "-" ? File{dup(STDIN_FILENO), "standard input"}
                          : File::open(path, O_RDONLY | O_NONBLOCK);
  const std::string name = file.name();
  const size_t expected = std::clamp<size_t>(file.status().st_size + 1, 64 * KiB, kBatchBytes);
  const std::shared_ptr<Feed> feed = decompressed(std::move(file));
  std::vector<Model> models;
  std::string buffer(expected, '\0');
  int64_t lines = 0;
  for (size_t held = 0, count = 1; count > 0;) {
    if (held == buffer.size()) buffer.resize(2 * held);
    held += count =
        feed->read({reinterpret_cast<u8*>(&buffer[held]), buffer.size() - held}, stopping);
    if (count > 0 && held < kBatchBytes) continue;
    // No model is this long, so a file with no end of one in sight is refused as it stands.
    const std::string_view text{buffer.data(), held};
    const size_t end = count > 0 ? model_end(text, true) : 0;
    if (count > 0 && end == 0 && held < 4 * kBatchBytes) continue;
    const std::string_view whole = text.substr(0, end > 0 ? end : text.npos);
    parse_all(whole, name, lines, models);
    held -= whole.size();
    std::memmove(buffer.data(), buffer.data() + whole.size(), held);
  }
  if (models.empty()) throw InputError{fmt::format("'{}' holds no models", name)};
  return models;
}

}  // namespace flowrun::hmm
