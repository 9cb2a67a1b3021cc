// Splits a printf format into conversions. The device uses it to find the strings it must send
// along, and the service to format, so the two cannot disagree.
#pragma once

#include <flowrun/hostcall/protocol.hpp>

namespace flowrun::hostcall {

/// The largest width or precision. It bounds the text that one argument can turn into.
constexpr int kMaxField = 16384;

enum class Length : unsigned char { kDefault, kChar, kShort, kLong, kLongLong };

/// A width or a precision: written out, taken from an argument, or (both -1) absent.
struct Field {
  int value = -1;
  int argument = -1;
};

struct Conversion {
  const char* flags = nullptr;
  int flag_count = 0;
  Field width;
  Field precision;
  Length length = Length::kDefault;
  char letter = 0;    // 0 if the format ended first
  int argument = -1;  // -1 for %%
};

/// Reads digits, saturating just above kMaxField.
FLOWRUN_DEVICE int parse_number(const char*& at) {
  int number = 0;
  for (; *at >= '0' && *at <= '9'; ++at) {
    number = number * 10 + (*at - '0');
    if (number > kMaxField) number = kMaxField + 1;
  }
  return number;
}

/// Reads the "2$" of "%2$d" as 1. Gives -1, consuming nothing, if there is none.
FLOWRUN_DEVICE int parse_position(const char*& at) {
  const char* end = at;
  const int position = parse_number(end);
  if (position == 0 || *end != '$') return -1;
  at = end + 1;
  return position - 1;
}

FLOWRUN_DEVICE Field parse_field(const char*& at, int& next_argument) {
  if (*at >= '0' && *at <= '9') return {parse_number(at), -1};
  if (*at != '*') return {};
  const int position = parse_position(++at);
  return {-1, position >= 0 ? position : next_argument++};
}

FLOWRUN_DEVICE Length parse_length(const char*& at) {
  const char first = *at;
  if (first == 'h' || first == 'l') {
    const bool doubled = at[1] == first;
    at += doubled ? 2 : 1;
    if (first == 'h') return doubled ? Length::kChar : Length::kShort;
    return doubled ? Length::kLongLong : Length::kLong;
  }
  const bool longest = first == 'L' || first == 'q';
  if (!longest && first != 'j' && first != 'z' && first != 'Z' && first != 't') {
    return Length::kDefault;
  }
  ++at;
  return longest ? Length::kLongLong : Length::kLong;
}

FLOWRUN_DEVICE bool is_flag(char c) {
  return c == '-' || c == '+' || c == ' ' || c == '#' || c == '0' || c == '\'' || c == 'I';
}

/// `at` points just past a '%' and is moved past the conversion.
FLOWRUN_DEVICE Conversion parse_conversion(const char*& at, int& next_argument) {
  Conversion conversion;
  const int position = parse_position(at);
  for (conversion.flags = at; is_flag(*at); ++at) ++conversion.flag_count;
  conversion.width = parse_field(at, next_argument);
  if (*at == '.') {
    conversion.precision = parse_field(++at, next_argument);
    if (conversion.precision.value < 0) conversion.precision.value = 0;
  }
  conversion.length = parse_length(at);
  conversion.letter = *at;
  if (*at != 0) ++at;
  if (conversion.letter == 'C' || conversion.letter == 'S') {
    conversion.letter = conversion.letter == 'C' ? 'c' : 's';
    conversion.length = Length::kLong;
  }
  if (conversion.letter != '%') conversion.argument = position >= 0 ? position : next_argument++;
  return conversion;
}

/// Whether %c or %s takes wide characters.
FLOWRUN_DEVICE bool is_wide(const Conversion& conversion) {
  return conversion.length == Length::kLong || conversion.length == Length::kLongLong;
}

}  // namespace flowrun::hostcall
