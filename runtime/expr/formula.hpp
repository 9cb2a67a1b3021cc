#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/expr/number.hpp"

namespace flowrun {

// An expression as the user typed it.
struct Formula {
  enum class Form : std::uint8_t { literal, name, unary, binary, call, subscript, field };

  Form form;
  std::string text;  // the literal, name, operator, function or field
  std::vector<Formula> args{};
  bool parenthesised = false;
};

Formula parse_formula(std::string_view text);

// What the names in a formula mean.
struct Scope {
  std::map<std::string, Number> constants;
  std::vector<std::string> other_names{};  // those that `resolve` knows, for messages
  // Sees each part of the formula first, and may say what it stands for.
  std::function<std::optional<Number>(const Formula&)> resolve{};
  bool in_float64 = false;  // whatever the operands count as
};

Number evaluate(const Formula& formula, const Scope& scope);

// The value of a real constant as an integer, if it is a whole number.
std::optional<int64_t> whole_number(const Number& constant);

}  // namespace flowrun
