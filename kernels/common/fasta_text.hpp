#pragma once

#include "runtime/base/text.hpp"
#include "runtime/plan/ragged.hpp"

namespace flowrun {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
inline constexpr int64_t kLongestRecord = GiB;

// The records of some FASTA text, up to its first problem.
struct ScannedFasta {
  // `first_line` is the number that the text's first line has in that file.
  void throw_any_problem(const std::string& file, int64_t first_line) const;

  std::span<Record> records{};
  Memory memory{};  // of the records and then their text
  int64_t bytes = 0;
  int64_t lines = 0;
  int64_t column = 1;
  std::string problem{};
};

// `text` holds whole records. A '>' starts one even within a line of letters, as it does where
// files that lack a last line end were joined.
ScannedFasta scan_fasta(std::string_view text, const RecordUse& use, const StoreSpace& space);

}  // namespace flowrun
