// A query's significant domains as one alignment. Each node has a column, and between them are as
// many as the longest insertion there takes. The hits are gone through once for each block of
// columns, so that no row need be kept.
#include <tbb/parallel_sort.h>

#include "kernels/hmmsearch/letters.hpp"
#include "kernels/hmmsearch/text.hpp"

namespace flowrun::hmm {
namespace {

constexpr int64_t kBlockColumns = 200;

// Calls `visit(node, columns)` for each match or deletion, and each whole insertion after a node.
template <class Visit>
void each_step(const Domain& domain, Visit visit) {
  int node = domain.aligned.first_node - 1;
  for (std::span rest{domain.columns}; !rest.empty();) {
    const auto is_insert = [](u8 column) { return state_of(column) == kInsert; };
    const auto inserted =
        static_cast<size_t>(std::ranges::find_if_not(rest, is_insert) - rest.begin());
    if (inserted == 0) ++node;
    const std::span step = rest.first(std::max<size_t>(inserted, 1));
    visit(node, step);
    rest = rest.subspan(step.size());
  }
}

std::string row_name(const Party& target, const Domain& domain) {
  return fmt::format("{}/{}-{}", target.name, domain.aligned.first, domain.aligned.last);
}

class Alignment {
 public:
  explicit Alignment(const Ranked& ranked)
      : ranked_{ranked},
        has_query_{ranked.search.program == Program::jackhmmer},
        nodes_(ranked.query.length + 2),
        memory_{ranked.space.allocate(ranked.size() * int64_t{sizeof(int64_t)})},
        first_rows_{reinterpret_cast<int64_t*>(memory_.get())},
        rows_{has_query_ ? 1 : 0},
        longest_name_{has_query_ ? ranked.query.name.size() : 0} {
    ranked.for_each(std::bind_front(&Alignment::measure, this));
    for (size_t node = 2; node < nodes_.size(); ++node)
      nodes_[node].column = nodes_[node - 1].column + 1 + nodes_[node - 1].inserts;
    if (has_repeated_names()) number_width_ = std::to_string(rows_).size();
  }

  void write(Text& text) const {
    if (rows_ == 0) return;
    write_header(text);
    const int64_t columns = nodes_.back().column;
    const int64_t block = ranked_.search.text_width > 0 ? kBlockColumns : columns;
    const std::string query = has_query_ ? query_row() : "";
    const std::string posterior = by_node('.', [&](int k) { return nodes_[k].mean(); });
    const std::string reference = by_node('.', [](int) { return 'x'; });
    for (int64_t first = 0; first < columns; first += block) {
      const Range shown{first, std::min(first + block, columns)};
      const auto print_part = [&](std::string_view label, std::string_view whole) {
        print_line(text.held, label, whole.substr(first, block));
      };
      text.held += '\n';
      if (has_query_) print_part(numbered(0, ranked_.query.name), query);
      for_rows(text, [&](std::string& lines, const std::string& name, const Party&,
                         const Domain& domain) { print_row(lines, name, domain, shown); });
      if (has_hits()) print_part("#=GC PP_cons", posterior);
      print_part("#=GC RF", reference);
    }
    text.held += "//\n";
  }

 private:
  struct Node {
    int64_t column = 0;
    int64_t inserts = 0;  // columns after it
    int64_t matches = 0;
    double posteriors = 0;  // their sum

    char mean() const {
      if (matches == 0) return '.';
      const auto p = static_cast<f32>(posteriors / static_cast<double>(matches));
      return posterior_letter(static_cast<int>((p + 0.05) * 10));
    }
  };

  bool has_hits() const { return rows_ > (has_query_ ? 1 : 0); }

  void measure(int64_t rank, const Hit& hit) {
    first_rows_[rank] = rows_;
    for (const Domain& domain : hit.domains) {
      if (!domain.included) continue;
      ++rows_;
      longest_name_ = std::max(longest_name_, row_name(ranked_.target(hit), domain).size());
      each_step(domain, [&](int k, std::span<const u8> step) {
        Node& node = nodes_[k];
        if (state_of(step[0]) == kInsert) node.inserts = std::max(node.inserts, std::ssize(step));
        if (state_of(step[0]) != kMatch) return;
        ++node.matches;
        node.posteriors += static_cast<f32>(tenths_of(step[0])) / 10;
      });
    }
  }

  // Two names with one hash would only make the rows numbered.
  bool has_repeated_names() const {
    const Memory memory = ranked_.space.allocate(rows_ * int64_t{sizeof(size_t)});
    const std::span hashes(reinterpret_cast<size_t*>(memory.get()), rows_);
    const std::hash<std::string_view> hash;
    auto next = hashes.begin();
    if (has_query_) *next++ = hash(ranked_.query.name);
    ranked_.for_each([&](int64_t, const Hit& hit) {
      for (const Domain& domain : hit.domains) {
        if (domain.included) *next++ = hash(row_name(ranked_.target(hit), domain));
      }
    });
    tbb::parallel_sort(hashes);
    return std::ranges::adjacent_find(hashes) != hashes.end();
  }

  // And padded.
  std::string numbered(int64_t row, std::string_view name) const {
    const std::string number = number_width_ > 0 ? fmt::format("{:0{}}|", row, number_width_) : "";
    return fmt::format("{}{:<{}}", number, name, longest_name_);
  }

  void for_rows(Text& text, const std::function<void(std::string&, const std::string& name,
                                                     const Party&, const Domain&)>& add) const {
    text.add_each(ranked_.size(), [&](std::string& lines, int64_t rank) {
      const Hit hit = ranked_.hit(rank);
      const Party target = ranked_.target(hit);
      for (int64_t row = first_rows_[rank]; const Domain& domain : hit.domains) {
        if (domain.included) add(lines, numbered(row++, row_name(target, domain)), target, domain);
      }
    });
  }

  void write_header(Text& text) const {
    const Party& query = ranked_.query;
    std::string& head = text.held;
    head += "# STOCKHOLM 1.0\n";
    if (number_width_ > 0)
      head += "# WARNING: seq names have been made unique by adding a prefix of \"<seq#>|\"\n";
    print(head, "#=GF ID {}{}\n", query.name, has_query_ ? "-i1" : "");
    if (!query.accession.empty()) print(head, "#=GF AC {}\n", query.accession);
    if (!query.description.empty()) print(head, "#=GF DE {}\n", query.description);
    print(head, "#=GF AU {} (flowrun, as HMMER 3.3.2)\n", ranked_.search.name());
    const bool describes_query = has_query_ && !query.description.empty();
    if (describes_query || has_hits()) head += '\n';
    if (describes_query) print(head, "#=GS {} DE {}\n", numbered(0, query.name), query.description);
    for_rows(text,
             [](std::string& lines, const std::string& name, const Party& target, const Domain&) {
               print(lines, "#=GS {} DE [subseq from] {}\n", name,
                     target.description.empty() ? target.name : target.description);
             });
  }

  // A whole row.
  std::string by_node(char between, const std::function<char(int)>& letter) const {
    std::string row(nodes_.back().column, between);
    for (int k = 1; k <= ranked_.query.length; ++k) row[nodes_[k].column] = letter(k);
    return row;
  }

  std::string query_row() const {
    const Model model = ranked_.search.models->load(static_cast<int>(ranked_.number));
    return by_node('-',
                   [&](int k) { return static_cast<char>(std::toupper(model.consensus[k - 1])); });
  }

  void print_line(std::string& lines, std::string_view label, std::string_view row) const {
    const size_t name = longest_name_ + (number_width_ > 0 ? number_width_ + 1 : 0);
    const size_t margin = has_hits() ? name + std::size("#=GR  PP") - 1 : name;
    print(lines, "{:<{}} {}\n", label, std::max(margin, std::size("#=GC RF") - 1), row);
  }

  // The first half of an insertion follows its node, and the rest comes before the next. Insertions
  // are in lower case among dots, except that jackhmmer writes them like all else.
  void print_row(std::string& lines, const std::string& name, const Domain& domain,
                 Range shown) const {
    const bool marks_inserts = !has_query_;
    std::string letters(shown.size(), marks_inserts ? '.' : '-');
    std::string posteriors(shown.size(), '.');
    const auto first =
        std::ranges::lower_bound(nodes_.begin() + 1, nodes_.end(), shown.begin, {}, &Node::column);
    for (auto node = first; node->column < shown.end; ++node)
      letters[node->column - shown.begin] = '-';
    auto next_letter = domain.letters.begin();
    each_step(domain, [&](int k, std::span<const u8> step) {
      if (state_of(step[0]) == kDelete) return;
      const bool inserts = state_of(step[0]) == kInsert;
      const int64_t size = std::ssize(step);
      const auto own_letters = std::exchange(next_letter, next_letter + size);
      if (nodes_[k + 1].column <= shown.begin || nodes_[k].column >= shown.end) return;
      for (int64_t at = 0; at < size; ++at) {
        const char letter = shown_letter(own_letters[at]);
        int64_t column = nodes_[k].column;
        if (inserts) column += 1 + at + (at < size / 2 ? 0 : nodes_[k].inserts - size);
        if (column < shown.begin || column >= shown.end) continue;
        letters[column - shown.begin] =
            inserts && marks_inserts ? static_cast<char>(std::tolower(letter)) : letter;
        posteriors[column - shown.begin] = posterior_letter(tenths_of(step[at]));
      }
    });
    print_line(lines, name, letters);
    print_line(lines, fmt::format("#=GR {} PP", name), posteriors);
  }

  const Ranked& ranked_;
  bool has_query_;           // as its first row
  std::vector<Node> nodes_;  // from 1, and then one at the end of the columns
  Memory memory_;
  int64_t* first_rows_;  // of each hit
  int64_t rows_;
  size_t longest_name_;
  size_t number_width_ = 0;  // rows are numbered if their names aren't unique
};

}  // namespace

TextFormat stockholm() {
  const auto nothing = [](const Findings&) { return std::string{}; };
  return {nothing, [](const Ranked& ranked, Text& text) { Alignment{ranked}.write(text); },
          nothing};
}

}  // namespace flowrun::hmm
