#include "runtime/hostcall/format.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <system_error>
#include <utility>

namespace flowrun::hostcall {
namespace {

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

bool is_integer(char letter) { return is_one_of(letter, "diouxXbB"); }
bool is_real(char letter) { return is_one_of(letter, "fFeEgGaA"); }

std::string specification_of(const Conversion& conversion) {
  std::string text = "%";
  text.append(conversion.flags, static_cast<std::size_t>(conversion.flag_count));
  text += "*.*";
  if (is_integer(conversion.letter)) {
    text += "ll";
  } else if (is_real(conversion.letter)) {
    if (conversion.length == Length::kLongLong) text += 'L';
  } else if (conversion.letter != 'p' && is_wide(conversion)) {
    text += 'l';
  }
  return text + conversion.letter;
}

/// The value that C would have passed for this length modifier, widened again.
Word narrowed(Word value, Length length, bool is_signed) {
  int unused = 0;
  if (length == Length::kDefault) unused = 32;
  if (length == Length::kShort) unused = 48;
  if (length == Length::kChar) unused = 56;
  value <<= unused;
  return is_signed ? static_cast<Word>(static_cast<long long>(value) >> unused) : value >> unused;
}

/// Appends one conversion. Each function returns false if it could not be made.
class Printer {
 public:
  Printer(std::string& out, const std::string& specification, bool plain, int width, int precision)
      : out_{out},
        specification_{specification},
        plain_{plain},
        width_{width},
        precision_{precision} {}

  template <class Value>
  bool print(Value value) {
    std::array<char, 128> small;
    const int length = std::snprintf(small.data(), small.size(), specification_.c_str(), width_,
                                     precision_, value);
    if (length < 0) return false;
    const auto size = static_cast<std::size_t>(length);
    if (size < small.size()) {
      out_.append(small.data(), size);
      return true;
    }
    const std::size_t start = out_.size();
    out_.resize(start + size);
    return std::snprintf(&out_[start], size + 1, specification_.c_str(), width_, precision_,
                         value) == length;
  }

  bool integer(Word bits, const Conversion& conversion) {
    const char letter = conversion.letter;
    const bool is_signed = letter == 'd' || letter == 'i';
    const Word value = narrowed(bits, conversion.length, is_signed);
    if (plain_ && precision_ < 0) {
      if (is_signed) return convert(static_cast<long long>(value));
      if (letter == 'u' || letter == 'x') return convert(value, letter == 'u' ? 10 : 16);
    }
    return print(value);
  }

  bool real(double value, const Conversion& conversion) {
    if (conversion.length == Length::kLongLong) return print(static_cast<long double>(value));
    if (plain_ && std::isfinite(value)) {
      const int digits = precision_ < 0 ? 6 : precision_;
      const char letter = conversion.letter;
      if (letter == 'f' && convert(value, std::chars_format::fixed, digits)) return true;
      if (letter == 'e' && convert(value, std::chars_format::scientific, digits)) return true;
      if (letter == 'g' && convert(value, std::chars_format::general, digits)) return true;
    }
    return print(value);
  }

  bool string(std::string_view text, bool wide) {
    if (wide) {
      std::wstring characters(text.size() / sizeof(wchar_t), L'\0');
      std::memcpy(characters.data(), text.data(), characters.size() * sizeof(wchar_t));
      return print(characters.c_str());
    }
    if (!plain_) return print(std::string{text}.c_str());
    out_ += precision_ < 0 ? text : text.substr(0, static_cast<std::size_t>(precision_));
    return true;
  }

 private:
  // std::to_chars is defined to give what printf gives, and takes a fraction of the time.
  template <class... Arguments>
  bool convert(Arguments... arguments) {
    std::array<char, 64> digits;
    const auto [end, error] = std::to_chars(digits.begin(), digits.end(), arguments...);
    if (error != std::errc{}) return false;
    out_.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
    return true;
  }

  std::string& out_;
  const std::string& specification_;
  bool plain_;
  int width_;
  int precision_;
};

}  // namespace

Error damaged_record() {
  return {Error::Cause::kMisuse,
          "a kernel's output record is damaged; is the kernel writing out of bounds?"};
}

std::span<const Word> WordReader::words(std::size_t count) {
  if (count > rest_.size()) throw damaged_record();
  const auto taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

std::string_view WordReader::bytes(Word count) {
  if (count > rest_.size_bytes()) throw damaged_record();
  return {reinterpret_cast<const char*>(words(words_for(count)).data()), count};
}

Format::Format(std::string_view text, Word signature, int arguments)
    : text_{text}, signature_{signature}, arguments_{arguments} {
  int next_argument = 0;
  for (const char* at = text_.c_str(); *at != 0;) {
    if (*at != '%') {
      suffix_ += *at++;
      continue;
    }
    const Conversion conversion = parse_conversion(++at, next_argument);
    if (conversion.letter == '%') {
      suffix_ += '%';
      continue;
    }
    check(conversion);
    const bool plain =
        conversion.flag_count == 0 && conversion.width.value < 0 && conversion.width.argument < 0;
    parts_.push_back({std::exchange(suffix_, {}), conversion, specification_of(conversion), plain});
  }
}

void Format::refuse(const std::string& problem) const {
  std::string shown;
  for (const char c : text_) shown += c == '\n' ? std::string{"\\n"} : std::string{c};
  throw Error{Error::Cause::kMisuse, "printf format \"" + shown + "\": " + problem};
}

Kind Format::kind_at(int argument) const {
  if (argument >= arguments_) refuse("argument " + std::to_string(argument + 1) + " is missing");
  return kind_of(signature_, argument);
}

void Format::check(const Conversion& conversion) const {
  const char letter = conversion.letter;
  const std::string name{'%', letter};
  if (letter == 0) refuse("it ends inside a conversion");
  if (letter == 'n') refuse("%n is not allowed");
  if (!is_integer(letter) && !is_real(letter) && !is_one_of(letter, "csp")) {
    refuse(name + " is not a conversion");
  }
  for (const Field field : {conversion.width, conversion.precision}) {
    if (field.argument >= 0 && kind_at(field.argument) != Kind::kInteger) {
      refuse("* needs an integer as argument " + std::to_string(field.argument + 1));
    }
  }
  const Kind kind = kind_at(conversion.argument);
  const auto require = [&](bool fits, const char* what) {
    if (fits) return;
    refuse(name + " needs " + what + " as argument " + std::to_string(conversion.argument + 1));
  };
  if (is_real(letter)) {
    require(kind == Kind::kReal, "a floating-point number");
  } else if (letter == 's') {
    require(kind == Kind::kPointer || (kind == Kind::kErrorText && !is_wide(conversion)),
            "a string");
  } else {
    require(kind == Kind::kInteger || kind == Kind::kPointer,
            letter == 'p' ? "a pointer" : "an integer");
  }
}

int Format::field_value(Field field, std::span<const Word> values) const {
  const int value = field.argument >= 0
                        ? static_cast<int>(values[static_cast<std::size_t>(field.argument)])
                        : field.value;
  if (value > kMaxField) refuse("a width or precision is over " + std::to_string(kMaxField));
  return value;
}

void Format::append_part(std::string& out, const Part& part, std::span<const Word> values,
                         WordReader& texts) const {
  const Conversion& conversion = part.conversion;
  const bool has_width = conversion.width.value >= 0 || conversion.width.argument >= 0;
  const int width = has_width ? field_value(conversion.width, values) : 0;
  if (width < -kMaxField) refuse("a width is under -" + std::to_string(kMaxField));
  Printer printer{out, part.specification, part.plain, width,
                  field_value(conversion.precision, values)};

  const Word bits = values[static_cast<std::size_t>(conversion.argument)];
  const Kind kind = kind_of(signature_, conversion.argument);
  bool printed = false;
  if (kind == Kind::kReal) {
    printed = printer.real(std::bit_cast<double>(bits), conversion);
  } else if (kind == Kind::kErrorText) {
    printed = printer.string(std::generic_category().message(static_cast<int>(bits)), false);
  } else if (conversion.letter == 'c') {
    printed = printer.print(static_cast<int>(bits));
  } else if (conversion.letter == 'p' || (conversion.letter == 's' && bits == 0)) {
    printed = printer.print(reinterpret_cast<void*>(bits));
  } else if (conversion.letter == 's') {
    printed = printer.string(texts.text(), is_wide(conversion));
  } else {
    printed = printer.integer(bits, conversion);
  }
  if (!printed) {
    refuse("argument " + std::to_string(conversion.argument + 1) + " cannot be encoded");
  }
}

void Format::append(std::string& out, std::span<const Word> values, WordReader& texts) const {
  for (const Part& part : parts_) {
    out += part.prefix;
    append_part(out, part, values, texts);
  }
  out += suffix_;
}

}  // namespace flowrun::hostcall
