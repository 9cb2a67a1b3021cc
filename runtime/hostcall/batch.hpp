#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <flowrun/hostcall.hpp>

#include "runtime/hostcall/format.hpp"

namespace flowrun::hostcall {

/// The text of some consecutive records, ready to be written.
class Batch {
 public:
  /// Neighbouring output for one stream, or the reason that a record gave none.
  struct Run {
    Word stream;
    std::string text;
    std::optional<Error> error;
  };

  /// Formats a record. Nothing in it is trusted.
  void add(std::span<const Word> record);

  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }

 private:
  void decode(WordReader reader);
  std::string& text_for(Word stream);
  const Format& format_for(std::string_view text, Word signature, int arguments);

  std::vector<Run> runs_;
  std::deque<Format>
      formats_;  // the latest few: divergent lanes send the same ones again and again
};

}  // namespace flowrun::hostcall
