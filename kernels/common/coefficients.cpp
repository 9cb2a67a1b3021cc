#include "kernels/common/coefficients.hpp"

#include <charconv>
#include <cmath>
#include <cstring>
#include <sstream>
#include <utility>

#include "runtime/expr/evaluator.hpp"
#include "runtime/io/formats/format.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

void flatten(const Field& field, size_t depth, Coefficients& into) {
  const bool is_list = field.item().form == Item::Form::list;
  if (is_list && into.re.empty() && depth == into.shape.size())
    into.shape.push_back(std::ssize(field.item().items));
  if (is_list != (depth < into.shape.size()) ||
      (is_list && into.shape[depth] != std::ssize(field.item().items))) {
    field.refuse("the rows are ragged: all must have the same length");
  }
  if (!is_list) return into.re.push_back(field.number());
  for (const Field& entry : field.list()) flatten(entry, depth + 1, into);
}

// Where the file holds each element.
Access order_of(const Header& header) {
  if (!header.fortran_order) return {};
  Access view{{}};
  for (int64_t stride = 1; const int64_t size : header.shape)
    view.axes.push_back({size, std::exchange(stride, stride * size)});
  return view;
}

Coefficients from_npy(std::string_view bytes) {
  const NextBytes next = bytes_from_start(bytes);
  const Header header = npy_format().read_header(next);
  const int64_t count = elements(header.shape);
  std::string data = next(bytes_of(header.dtype, count));
  const Buffer buffer{reinterpret_cast<u8*>(data.data()), 0, count, count};
  const auto decoded = [&](const Expr& part) {
    std::vector<double> numbers(part ? count : 0);
    if (numbers.empty()) return numbers;
    const CpuProgram program{
        Program{*seen_through(std::array{cast(part, Reg::f64)}, order_of(header), false)}};
    Evaluator{program, {&buffer, 1}}.store(0, count, DType::float64,
                                           reinterpret_cast<u8*>(numbers.data()));
    return numbers;
  };
  const Number number =
      Number::loaded({.value = 0, .dtype = header.dtype, .swapped = header.swapped});
  return {header.shape, decoded(number.re), decoded(number.im)};
}

// A spreadsheet's errors, such as #DIV/0!, are no comments.
std::string without_comment(const std::string& line) {
  const size_t mark = line.find('#');
  if (mark == std::string::npos) return line;
  const std::string word = line.substr(mark, line.find_first_of(" \t\r,;", mark) - mark);
  const bool is_error = word == "#N/A" || (word.size() > 2 && std::isupper(word[1]) != 0 &&
                                           (word.back() == '!' || word.back() == '?'));
  return is_error ? line : line.substr(0, mark);
}

std::vector<double> row_of(const std::string& line, char separator) {
  std::vector<double> row;
  std::istringstream cells{line.substr(0, line.find_last_not_of(" \t\r") + 1)};
  for (std::string cell; std::getline(cells, cell, separator);) {
    std::ranges::replace(cell, '"', ' ');
    std::istringstream words{cell};
    const size_t before = row.size();
    for (std::string word; words >> word;) {
      const char* end = word.data() + word.size();
      const auto parsed =
          std::from_chars(word.data() + (word[0] == '+' ? 1 : 0), end, row.emplace_back());
      if (parsed.ec != std::errc{} || parsed.ptr != end)
        throw InputError{fmt::format("'{}' is not a number", word.substr(0, 40))};
    }
    if (row.size() == before) throw InputError{"a cell is empty"};
  }
  return row;
}

// Numbers are parted by blanks, commas or semicolons. One row or one column is a plain list.
Coefficients from_text(std::string text) {
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos)
    throw InputError{"it is neither a .npy file nor UTF-8 text"};
  Coefficients table{{0, 0}};
  std::istringstream lines{text};
  int line_number = 0;
  bool may_have_decimal_commas = false;
  for (std::string line;
       std::getline(lines, line, text.find('\n') == std::string::npos ? '\r' : '\n');) {
    ++line_number;
    line = without_comment(line);
    if (line.find_first_not_of(" \t\r,;") == std::string::npos) continue;
    try {
      const std::vector<double> row = row_of(line, line.find(';') != std::string::npos ? ';' : ',');
      if (table.shape[0]++ > 0 && std::ssize(row) != table.shape[1]) {
        throw InputError{fmt::format("there are {} numbers, but the lines above have {}",
                                     row.size(), table.shape[1])};
      }
      const bool is_bare_pair =
          row.size() == 2 && line.find_first_not_of("-+0123456789,\"\r") == std::string::npos;
      may_have_decimal_commas = is_bare_pair && (may_have_decimal_commas || table.shape[0] == 1);
      table.shape[1] = std::ssize(row);
      table.re.insert(table.re.end(), row.begin(), row.end());
    } catch (const InputError& error) {
      throw InputError{fmt::format("line {}: {}", line_number, error.what())};
    }
  }
  if (may_have_decimal_commas)
    throw InputError{
        "its commas may be decimal marks; use points, or put a space after a comma that parts "
        "numbers"};
  if (table.shape[0] == 1 || table.shape[1] == 1) table.shape = {std::ssize(table.re)};
  return table;
}

Coefficients from_file(const Node& node, const Field& field) {
  const std::string path = node.job.folder / field.text();
  const std::string bytes = field.blame([&] { return read_small_file(path); });
  node.opened.read_paths.push_back(path);
  try {
    return container_starting_with(bytes) == ".npy" ? from_npy(bytes) : from_text(bytes);
  } catch (const InputError& error) {
    field.refuse(fmt::format("can't read '{}': {}", path, error.what()));
  }
}

}  // namespace

Coefficients load_coefficients(const Node& node, const Field& field) {
  Coefficients table;
  if (field.is_scalar()) {
    table = from_file(node, field);
  } else {
    flatten(field, 0, table);
  }
  if (table.re.empty() || table.shape.empty())
    field.refuse("the list is empty; it needs at least one number");
  const auto finite = [](double x) { return std::isfinite(x); };
  if (!std::ranges::all_of(table.re, finite) || !std::ranges::all_of(table.im, finite))
    field.refuse("every number must be finite");
  return table;
}

}  // namespace flowrun
