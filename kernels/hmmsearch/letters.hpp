// How a FASTA record's letters and title are kept and shown.
#pragma once

#include <algorithm>
#include <string_view>

namespace flowrun::hmm {

// These become characters whose symbol is 0.
inline constexpr std::string_view kNonResidues = "*._~";
inline constexpr std::string_view kNonResiduesAsKept = "@```";

// In upper case.
inline char shown_letter(char kept) {
  if ((kept & 31) == 0) return kept == '@' ? '*' : '~';
  return static_cast<char>((kept & 31) | 64);
}

inline std::string_view name_in(std::string_view title) {
  return title.substr(0, title.find_first_of(" \t\r\v\f"));
}

inline std::string_view description_in(std::string_view title) {
  title.remove_prefix(
      std::min(title.find_first_not_of(" \t", name_in(title).size()), title.size()));
  return title.substr(0, title.find('\x01'));
}

}  // namespace flowrun::hmm
