#include "runtime/io/formats/attributes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

std::optional<MetaValue> entry_for(const std::string& name, const Attribute& attribute) {
  const std::vector<long double>& numbers = attribute.numbers;
  if (numbers.empty()) return attribute.text;
  const bool is_lone = numbers.size() == 1;
  if (is_lone && attribute.is_whole && numbers[0] >= INT64_MIN && numbers[0] <= INT64_MAX)
    return static_cast<int64_t>(numbers[0]);
  if (is_mark(name) && attribute.is_whole) return fmt::format("{:.0f}", fmt::join(numbers, " "));
  if (is_lone) return static_cast<double>(numbers[0]);
  if (!is_mark(name)) return std::nullopt;
  return fmt::format("{}", fmt::join(std::vector<double>{numbers.begin(), numbers.end()}, " "));
}

}  // namespace

// Some writers put a number as text, even with C's suffix.
std::vector<long double> numbers_spelt(const std::string& name, std::string_view text) {
  if (name == "_Unsigned" && lower_case(text) == "true") return {1};
  if (name == "_Unsigned" && lower_case(text) == "false") return {0};
  std::vector<long double> numbers;
  while (!text.empty()) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), numbers.emplace_back());
    if (error != std::errc{}) return {};
    text = {end, text.end()};
    text.remove_prefix(std::min(text.find_first_not_of("fF "), text.size()));
  }
  return numbers;
}

MetaEntries entries_of(const AttributeMap& attributes) {
  MetaEntries entries;
  for (const auto& [name, attribute] : attributes) {
    if (std::optional<MetaValue> value = entry_for(name, attribute))
      entries[name] = *std::move(value);
  }
  return entries;
}

CfAttributes cf_attributes_of(const AttributeMap& attributes) {
  CfAttributes found;
  for (const auto& [name, attribute] : attributes) {
    if (!is_cf_attribute(name)) continue;
    const CfAttribute cf{attribute.text ? numbers_spelt(name, *attribute.text) : attribute.numbers,
                         attribute.is_float32};
    if (!cf.numbers.empty()) found[name] = cf;
  }
  return found;
}

Metadata metadata_of(const MetaEntries& entries, std::vector<Dimension> dimensions, size_t rank) {
  Metadata meta;
  for (Dimension& dimension : dimensions) meta.axes.push_back({.dimension = std::move(dimension)});
  for (const auto& [name, value] : entries) meta.adopt(name, value, rank);
  return meta;
}

}  // namespace flowrun
