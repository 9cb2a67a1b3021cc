#include "kernels/kernel/binding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <flowrun/errors.hpp>
#include "kernels/kernel/user_source.hpp"

namespace flowrun {
namespace {

constexpr const char* kBlanks = " \t\r\n";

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

// The word before the innermost brace that is open at `at`, which for a namespace is its name.
std::string scope_at(const std::string& source, size_t at) {
  for (int depth = 0; (at = source.find_last_of("{}", at - 1)) != std::string::npos;) {
    if ((depth += source[at] == '}' ? 1 : -1) >= 0) continue;
    const size_t end = source.find_last_not_of(kBlanks, at - 1) + 1;
    size_t start = end;
    while (is_name_letter(source[start - 1])) --start;
    const std::string word = source.substr(start, end - start);
    return word == "namespace" ? "" : word;
  }
  return "";
}

// Nothing if no name is an argument's.
std::vector<size_t> order_for(const Signature& signature, size_t first,
                              std::span<const std::string> given) {
  std::vector<size_t> order(given.size(), std::string::npos);
  std::vector<size_t> unnamed;
  for (size_t k = 0; k < given.size(); ++k) {
    const size_t place = std::ranges::find(signature.names, given[k]) - signature.names.begin();
    if (place < signature.names.size() && place >= first && place - first < given.size()) {
      order[place - first] = k;
    } else {
      unnamed.push_back(k);
    }
  }
  if (unnamed.size() == given.size()) return {};
  for (auto next = unnamed.begin(); size_t& source : order) {
    if (source == std::string::npos) source = *next++;
  }
  return order;
}

}  // namespace

std::vector<Signature> signatures_of(const std::string& source, const std::string& entry) {
  const size_t name_at = entry.rfind(':') + 1;
  const std::string function = entry.substr(name_at);
  const std::string qualifiers = entry.substr(0, std::max<size_t>(name_at, 2) - 2);
  const std::string scope = qualifiers.substr(qualifiers.rfind(':') + 1);
  std::vector<Signature> all;
  std::vector<Signature> in_scope;
  for (size_t at = 0; (at = source.find(function, at + 1)) != std::string::npos;) {
    size_t next = source.find_first_not_of(kBlanks, at + function.size());
    if (is_name_letter(source[at - 1]) || next == std::string::npos || source[next] != '(')
      continue;
    std::vector<std::string> names = argument_names(source, next);
    next = source.find_first_not_of(kBlanks, next);
    const bool is_defined =
        next != std::string::npos &&
        (source[next] == '{' || source[next] == '-' || source.compare(next, 8, "noexcept") == 0);
    if (!is_defined) continue;
    const size_t start = source.find_last_of(";{}#", at) + 1;
    all.push_back(
        {std::move(names), source.substr(start, at - start).find("void") != std::string::npos});
    if (scope_at(source, at) == scope) in_scope.push_back(all.back());
  }
  return in_scope.empty() ? all : in_scope;
}

std::vector<size_t> bound_order(std::span<const Signature> signatures,
                                const std::function<size_t(const Signature&)>& first,
                                std::span<const std::string> given) {
  std::vector<size_t> order;
  for (const Signature& signature : signatures) {
    const std::vector<size_t> own = order_for(signature, first(signature), given);
    if (own.empty()) continue;
    if (!order.empty() && own != order) {
      throw InputError{fmt::format(
          "the entry has several definitions, which take {} in different orders; keep one, or "
          "give the job's entries other names, which then follow the job's order",
          fmt::join(given, ", "))};
    }
    order = own;
  }
  while (order.size() < given.size()) order.push_back(order.size());
  return order;
}

}  // namespace flowrun
