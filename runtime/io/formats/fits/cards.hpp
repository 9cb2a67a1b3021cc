// Headers of names and values, as FITS and GUPPI keep them in cards of 80 characters.
#pragma once

#include "runtime/base/metadata.hpp"

namespace flowrun::fits {

inline constexpr int64_t kCardBytes = 80;
inline constexpr int64_t kBlockBytes = 36 * kCardBytes;

// A truth value is the text T or F. A text that is spelt so keeps one blank after it.
class Cards {
 public:
  // Takes whole cards, and returns whether END was among them. Throws InputError.
  bool add(std::string_view cards);
  // A value without quotes, which is a number if it is spelt as one.
  void add_plain(const std::string& name, std::string_view value);

  int64_t bytes() const { return bytes_; }  // up to and with END
  const MetaEntries& values() const { return values_; }
  bool has(const std::string& name) const { return values_.contains(name); }

  std::string text(const std::string& name) const;  // empty if there is none
  // It may be in quotes.
  std::optional<double> number(const std::string& name) const;
  // Throws InputError unless it is whole and at least `least`, or absent with a fallback.
  int64_t count(const std::string& name, int64_t least, std::optional<int64_t> fallback = {}) const;

 private:
  void add_card(std::string_view card);

  MetaEntries values_;
  std::string continued_;  // the name whose text the next card may continue
  int64_t bytes_ = 0;
};

// Whether a name can be written, as a keyword or after HIERARCH.
bool can_be_keyword(std::string_view name);
// One card, or more for a long text. A byte that FITS can't hold is spelt as in C.
std::string cards_for(const std::string& name, const MetaValue& value);

// The MJD of an observation's start, from the cards that PSRFITS and GUPPI share.
std::optional<double> start_day(const Cards& cards);
// Takes over such a header's source, and its position.
void adopt_source(const Cards& cards, Metadata& meta);

}  // namespace flowrun::fits
