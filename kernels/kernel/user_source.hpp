#pragma once

#include <cctype>
#include <optional>
#include <string>
#include <vector>

#include "runtime/io/input_file.hpp"

namespace flowrun {

inline bool is_name_letter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// A user's .cu file as one text, with its own headers and flowrun's put in place of their
// #includes, and a digest of the versions of any others. The text alone then decides what either
// compiler makes, and so can key the cache.
struct UserSource {
  struct Function {
    std::string line_marker;  // a #line that points at it
    bool global;
  };

  std::string text;
  std::vector<InputFile> files;  // that were read, or that a compiler may
  bool uses_stdio = false;

  // Throws InputError. `given` stands for the file's text.
  static UserSource load(const std::string& path, const std::optional<std::string>& given = {});

  // Where a function of this name is first declared.
  std::optional<Function> find(const std::string& name) const;
};

// What follows a directive such as "include", if the line is that directive.
std::optional<std::string_view> after_directive(std::string_view directive, std::string_view line);

// `text` as a C string literal.
std::string quoted_for_c(std::string_view text);

}  // namespace flowrun
