#pragma once

#include <optional>
#include <string>
#include <vector>

namespace flowrun {

// A user's .cu file as one text, with its own headers and flowrun's put in place of their
// #includes. The text alone then decides what either compiler makes, and so can key the cache.
struct UserSource {
  struct Function {
    std::string line_marker;  // a #line that points at it
    bool global;
  };

  std::string text;
  std::vector<std::string> files;  // that were read
  bool uses_stdio = false;

  // Throws InputError.
  static UserSource load(const std::string& path);

  // Where a function of this name is first declared.
  std::optional<Function> find(const std::string& name) const;
};

// `text` as a C string literal.
std::string quoted_for_c(std::string_view text);

}  // namespace flowrun
