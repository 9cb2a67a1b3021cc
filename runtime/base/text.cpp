#include "runtime/base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <charconv>
#include <flowrun/errors.hpp>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

namespace flowrun {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t k = 1; k <= b.size(); ++k) {
      const size_t swapped = diagonal + (std::tolower(letter) == std::tolower(b[k - 1]) ? 0 : 1);
      diagonal = std::exchange(row[k], std::min({row[k] + 1, row[k - 1] + 1, swapped}));
    }
  }
  return row.back();
}

std::optional<double> quantity(std::string_view text,
                               const std::map<std::string_view, double>& units) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view unit{rest, text.end()};
  while (unit.starts_with(' ')) unit.remove_prefix(1);
  const auto found = units.find(lower_case(unit));
  if (error != std::errc{} || found == units.end()) return std::nullopt;
  const double value = number * found->second;
  return value >= 0 && value <= 0x1p56 ? std::optional{value} : std::nullopt;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) letter = static_cast<char>(std::tolower(letter));
  return lower;
}

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  if (known.empty()) return "";
  const auto distance = [&](const std::string& name) { return edit_distance(word, name); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::min<size_t>(2, word.size() / 2)) {
    return fmt::format("; did you mean '{}'?", nearest);
  }
  return fmt::format("; choose from {}", fmt::join(known, ", "));
}

int64_t parse_size(std::string_view text) {
  // clang-format off
  const auto bytes = quantity(text, {{"", 1}, {"b", 1}, {"kb", 1e3}, {"mb", 1e6}, {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}});
  // clang-format on
  if (!bytes) {
    throw InputError{fmt::format(
        "'{}' is not a size; write it like 256MiB, with KiB, MiB, GiB, kB, MB or GB", text)};
  }
  return static_cast<int64_t>(*bytes);
}

double parse_seconds(std::string_view text) {
  const auto seconds = quantity(text, {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}});
  if (!seconds)
    throw InputError{fmt::format("'{}' is not a time; write it like 100ms or 2s", text)};
  return *seconds;
}

std::string size_text(int64_t bytes) {
  if (bytes < KiB) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / KiB;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) return fmt::format("{:.1f} {}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.1f} TiB", size);
}

std::string size_setting_text(int64_t bytes) {
  if (bytes < 4 * KiB) return fmt::format("{}B", bytes);
  return bytes < 16 * MiB ? fmt::format("{}KiB", ceil_div(bytes, KiB))
                          : fmt::format("{}MiB", ceil_div(bytes, MiB));
}

std::string rate_text(double bytes_per_second) {
  return bytes_per_second < 1e9 ? fmt::format("{:.1f} MB/s", bytes_per_second / 1e6)
                                : fmt::format("{:.2f} GB/s", bytes_per_second / 1e9);
}

}  // namespace flowrun
