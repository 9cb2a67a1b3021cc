#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <flowrun/hostcall.hpp>
#include <flowrun/hostcall/conversion.hpp>

namespace flowrun::hostcall {

Error damaged_record();

/// Takes records apart, throwing Error rather than reading past their end.
class WordReader {
 public:
  explicit WordReader(std::span<const Word> words) : rest_{words} {}

  std::span<const Word> words(std::size_t count);
  Word word() { return words(1)[0]; }
  std::string_view bytes(Word count);
  std::string_view text() { return bytes(word()); }

 private:
  std::span<const Word> rest_;
};

/// A printf format, checked against the kinds of its arguments. The C library only ever sees one
/// conversion at a time, rebuilt from parts that were understood.
class Format {
 public:
  /// Throws Error for %n, an unknown conversion, or a missing or mistyped argument.
  Format(std::string_view text, Word signature, int arguments);

  [[nodiscard]] bool matches(std::string_view text, Word signature, int arguments) const {
    return signature == signature_ && arguments == arguments_ && text == text_;
  }

  /// Appends one call's output, taking its strings from `texts`.
  void append(std::string& out, std::span<const Word> values, WordReader& texts) const;

 private:
  struct Part {
    std::string prefix;  // literal text before the conversion
    Conversion conversion;
    std::string specification;  // for snprintf, with "*.*" for width and precision
    bool plain;                 // no flags and no width
  };

  [[noreturn]] void refuse(const std::string& problem) const;
  [[nodiscard]] Kind kind_at(int argument) const;
  void check(const Conversion& conversion) const;
  [[nodiscard]] int field_value(Field field, std::span<const Word> values) const;
  void append_part(std::string& out, const Part& part, std::span<const Word> values,
                   WordReader& texts) const;

  std::string text_;
  Word signature_;
  int arguments_;
  std::vector<Part> parts_;
  std::string suffix_;
};

}  // namespace flowrun::hostcall
