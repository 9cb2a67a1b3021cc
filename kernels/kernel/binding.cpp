#include "kernels/kernel/binding.hpp"

#include <algorithm>
#include <cctype>

namespace flowrun {
namespace {

constexpr size_t kNowhere = std::string::npos;

bool is_name_letter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Reads the arguments after the parenthesis at `at`, and leaves `at` after the closing one. An
// argument's name is its last word outside brackets and before any default.
std::vector<std::string> argument_names(const std::string& text, size_t& at) {
  std::vector<std::string> names(1);
  bool in_default = false;
  int depth = 0;
  for (++at; at < text.size(); ++at) {
    const char letter = text[at];
    if (depth == 0 && letter == ')') break;
    if (letter == '(' || letter == '[' || letter == '{' || (letter == '<' && !in_default)) ++depth;
    if (letter == ')' || letter == ']' || letter == '}' || (letter == '>' && !in_default)) --depth;
    if (depth != 0) continue;
    if (letter == ',') names.emplace_back();
    in_default = letter == '=' || (in_default && letter != ',');
    if (in_default || !is_name_letter(letter)) continue;
    if (!is_name_letter(text[at - 1])) names.back().clear();
    names.back() += letter;
  }
  ++at;
  return names;
}

}  // namespace

Signature signature_of(const std::string& source, const std::string& function) {
  constexpr const char* kBlanks = " \t\r\n";
  for (size_t at = 0; (at = source.find(function, at + 1)) != kNowhere;) {
    size_t next = source.find_first_not_of(kBlanks, at + function.size());
    if (is_name_letter(source[at - 1]) || next == kNowhere || source[next] != '(') continue;
    std::vector<std::string> names = argument_names(source, next);
    next = source.find_first_not_of(kBlanks, next);
    const bool is_defined = next != kNowhere && (source[next] == '{' || source[next] == '-' ||
                                                 source.compare(next, 8, "noexcept") == 0);
    if (!is_defined) continue;
    const size_t start = source.find_last_of(";{}#", at) + 1;
    return {std::move(names), source.substr(start, at - start).find("void") != kNowhere};
  }
  return {};
}

std::vector<size_t> bound_order(const Signature& signature, size_t first,
                                std::span<const std::string> given) {
  std::vector<size_t> order(given.size(), kNowhere);
  std::vector<size_t> unnamed;
  for (size_t k = 0; k < given.size(); ++k) {
    const size_t place = std::ranges::find(signature.names, given[k]) - signature.names.begin();
    if (place < signature.names.size() && place >= first && place - first < given.size()) {
      order[place - first] = k;
    } else {
      unnamed.push_back(k);
    }
  }
  for (auto next = unnamed.begin(); size_t& source : order) {
    if (source == kNowhere) source = *next++;
  }
  return order;
}

}  // namespace flowrun
