#include "kernels/common/text_table.hpp"

#include <charconv>
#include <sstream>

namespace flowrun {
namespace {

constexpr const char* kSpaces = " \t\r";
constexpr const char* kAboutCommas =
    "its commas may be decimal marks; use points, or put a space after each comma that parts "
    "numbers";

// A spreadsheet's errors, such as #DIV/0!, are no comments.
std::string without_comment(const std::string& line) {
  const size_t mark = line.find('#');
  if (mark == std::string::npos) return line;
  const std::string word = line.substr(mark, line.find_first_of(" \t\r,;", mark) - mark);
  const bool is_error = word == "#N/A" || (word.size() > 2 && std::isupper(word[1]) != 0 &&
                                           (word.back() == '!' || word.back() == '?'));
  return is_error ? line : line.substr(0, mark);
}

std::optional<double> parse_number(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc{} && end == word.end() ? std::optional{number} : std::nullopt;
}

std::vector<std::string> words_of(std::string text) {
  std::ranges::replace(text, '"', ' ');
  std::istringstream words{text};
  return {std::istream_iterator<std::string>{words}, {}};
}

// A separator within quotes parts nothing.
std::vector<std::string> cells_of(const std::string& line, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (const char letter : line.substr(0, line.find_last_not_of(kSpaces) + 1)) {
    is_quoted = is_quoted != (letter == '"');
    if (letter == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  if (cells.back().empty()) cells.pop_back();
  return cells;
}

std::vector<double> row_of(const std::string& line) {
  const std::vector<std::string> cells = cells_of(line, line.find(';') != line.npos ? ';' : ',');
  std::vector<double> row;
  for (const std::string& cell : cells) {
    const std::vector<std::string> words = words_of(cell);
    if (words.empty()) throw InputError{"a cell is empty"};
    for (const std::string& word : words) {
      const std::optional<double> number = parse_number(word);
      if (!number) {
        throw InputError{fmt::format("'{}' is not a number{}", word.substr(0, 40),
                                     word.find(',') != word.npos ? "; use decimal points" : "")};
      }
      row.push_back(*number);
    }
  }
  if (cells.size() > 1 && row.size() > cells.size()) {
    throw InputError{line.find(',') != line.npos ? kAboutCommas
                                                 : "both semicolons and blanks part its numbers"};
  }
  return row;
}

// Whether the lines would be numbers too, and fewer, if the commas within words were points.
class DecimalCommas {
 public:
  void see(const std::string& line) {
    if (!are_possible_) return;
    for (std::string word : words_of(line)) {
      if (word.ends_with(',')) word.pop_back();
      const size_t comma = word.find(',');
      if (comma == word.npos || comma == 0) continue;
      word[comma] = '.';
      are_present_ = true;
      are_possible_ = are_possible_ && parse_number(word);
    }
  }

  bool may_be_meant() const { return are_present_ && are_possible_; }

 private:
  bool are_present_ = false;
  bool are_possible_ = true;
};

}  // namespace

Coefficients parse_text_table(std::string text) {
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos)
    throw InputError{"it is neither a .npy file nor UTF-8 text"};
  Coefficients table{{0, 0}};
  const char line_end = text.find('\n') == std::string::npos ? '\r' : '\n';
  std::istringstream lines{text};
  int line_number = 0;
  DecimalCommas commas;
  for (std::string line; std::getline(lines, line, line_end);) {
    ++line_number;
    line = without_comment(line);
    if (line.find_first_not_of(" \t\r,;\"") == std::string::npos) continue;
    commas.see(line);
    try {
      const std::vector<double> row = row_of(line);
      if (table.shape[0]++ > 0 && std::ssize(row) != table.shape[1]) {
        throw InputError{commas.may_be_meant()
                             ? kAboutCommas
                             : fmt::format("there are {} numbers, but the lines above have {}",
                                           row.size(), table.shape[1])};
      }
      table.shape[1] = std::ssize(row);
      table.re.insert(table.re.end(), row.begin(), row.end());
    } catch (const InputError& error) {
      throw InputError{fmt::format("line {}: {}", line_number, error.what())};
    }
  }
  if (commas.may_be_meant()) throw InputError{kAboutCommas};
  if (table.shape[0] == 1 || table.shape[1] == 1) table.shape = {std::ssize(table.re)};
  return table;
}

}  // namespace flowrun
