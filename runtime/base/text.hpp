#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/range.hpp"

namespace flowrun {

inline constexpr int64_t KiB = 1024;
inline constexpr int64_t MiB = 1024 * KiB;
inline constexpr int64_t GiB = 1024 * MiB;

std::string lower_case(std::string_view text);

// The end of a message about an unknown `word`: the nearest of `known`, or else all of them.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

int64_t parse_size(std::string_view text);
double parse_seconds(std::string_view text);

std::string size_text(int64_t bytes);          // rounded, for reading: "1.5 MiB"
std::string size_setting_text(int64_t bytes);  // rounded up, for typing: "1536KiB"
std::string rate_text(double bytes_per_second);

}  // namespace flowrun
