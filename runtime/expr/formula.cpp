// What a parsed formula means.
#include "runtime/expr/formula.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

Number literal(std::string text) {
  std::erase(text, '_');
  const int base = text.starts_with("0x")   ? 16
                   : text.starts_with("0b") ? 2
                   : text.starts_with("0o") ? 8
                                            : 10;
  const char* end = text.data() + text.size();
  std::uint64_t whole = 0;
  auto parsed = std::from_chars(text.data() + (base == 10 ? 0 : 2), end, whole, base);
  if (parsed.ptr == end) {
    if (parsed.ec == std::errc{}) return Number::constant(integer(whole));
    throw InputError{fmt::format("the integer {} doesn't fit in 64 bits", text)};
  }
  const bool imaginary = text.ends_with('j');
  double value = 0;
  parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc{} || parsed.ptr != end - (imaginary ? 1 : 0)) {
    throw InputError{fmt::format("'{}' is not a number", text)};
  }
  const Expr number = real(value, Reg::f64);
  return imaginary ? Number::inexact(real(0, Reg::f64), number, true) : Number::constant(number);
}

Number named(const std::string& name, const Scope& scope) {
  static const std::map<std::string_view, double> kReals{
      {"pi", std::numbers::pi}, {"e", std::numbers::e}, {"inf", INFINITY}, {"nan", NAN}};
  if (const auto found = scope.constants.find(name); found != scope.constants.end()) {
    return found->second;
  }
  if (const auto found = kReals.find(name); found != kReals.end()) {
    return Number::constant(real(found->second, Reg::f64));
  }
  if (name == "True" || name == "true") return Number::constant(truth(true));
  if (name == "False" || name == "false") return Number::constant(truth(false));
  std::vector<std::string> known = scope.other_names;
  for (const auto& constant : scope.constants) known.push_back(constant.first);
  known.emplace_back("pi");
  throw InputError{fmt::format("unknown name '{}'{}", name, suggest(name, known))};
}

// A float32 is compared with a constant as it was stored, or `x == 0.1` would never hold.
void widen_operands(const Formula& formula, std::span<Number> args) {
  const bool compares = formula.form == Formula::Form::binary &&
                        std::ranges::count(std::array{"==", "!=", "<", "<=", ">", ">="},
                                           std::string_view{formula.text}) > 0;
  const bool is_exact =
      formula.form == Formula::Form::unary || (formula.text == "abs" && !args[0].im);
  const auto is_constant = [](const Number& arg) { return arg.re->op == Op::constant; };
  if (is_exact || (compares && std::ranges::any_of(args, is_constant))) return;
  for (Number& arg : args) {
    arg.precision = Reg::f64;
    if (is_inexact(arg.dtype)) arg = to_float(arg);
  }
}

}  // namespace

Number evaluate(const Formula& formula, const Scope& scope) {
  if (scope.resolve) {
    if (std::optional<Number> resolved = scope.resolve(formula)) return *std::move(resolved);
  }
  std::vector<Number> args;
  args.reserve(formula.args.size());
  for (const Formula& arg : formula.args) args.push_back(evaluate(arg, scope));
  if (scope.in_float64 && !args.empty()) widen_operands(formula, args);
  switch (formula.form) {
    case Formula::Form::literal:
      return literal(formula.text);
    case Formula::Form::name:
      return named(formula.text, scope);
    case Formula::Form::unary:
      return apply_unary(formula.text, args[0]);
    case Formula::Form::binary:
      return apply_binary(formula.text, args[0], args[1]);
    case Formula::Form::call:
      return apply_function(formula.text, args);
    case Formula::Form::field:
      if (formula.text == "real" || formula.text == "imag")
        return apply_function(formula.text, args);
      throw InputError{fmt::format("there is no field '{}' here", formula.text)};
    default:
      throw InputError{"only an input can be indexed with [...]"};
  }
}

std::optional<int64_t> whole_number(const Number& constant) {
  const double value = constant_value(constant.re).value_or(NAN);
  if (constant.im || value != std::floor(value) || std::abs(value) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(cast(constant.re, Reg::i64)->bounds.low);
}

}  // namespace flowrun
