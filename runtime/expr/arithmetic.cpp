// Python's operators on numbers.
#include <array>
#include <cmath>
#include <map>

#include "runtime/expr/number.hpp"

namespace flowrun {
namespace {

[[noreturn]] void refuse(std::string_view symbol, const Number& a) {
  throw InputError{fmt::format("'{}' doesn't take {}", symbol, name_of(a.dtype))};
}

Number truth_value(const Expr& test, const Number& a, const Number& b) {
  const bool weak = a.weak && b.weak;
  return {test, {}, DType::boolean, weak ? Reg::f64 : Reg::f32, weak};
}

// The doubling is what reports a uint64 beyond int64 as an overflow.
Number as_signed(const Number& a) {
  if (a.dtype != DType::uint64) return a;
  const Expr half = cast(binary(Op::shift_right, a.re, integer(1)), Reg::i64);
  const Expr odd = cast(a.re & integer(1), Reg::i64, Bounds{0, 1});
  return {(half * integer(2)) | odd, {}, DType::int64, a.precision, a.weak};
}

// It fits in int64 however large the uint64 is.
Number signed_remainder(const Number& a, const Number& b) {
  const Expr is_negative = b.re < integer(0);
  const Expr divisor = cast(b.re, Reg::u64);
  const Expr rest = binary(Op::mod, a.re, where(is_negative, integer(0) - divisor, divisor));
  const Expr result = where(is_negative & (integer(0) < rest), rest + divisor, rest);
  return {cast(result, Reg::i64), {}, DType::int64, common_precision(a, b), a.weak && b.weak};
}

Number integer_arithmetic(Op op, const Number& a, const Number& b) {
  if (op == Op::mod && a.dtype == DType::uint64 && mixes_signs(a, b)) return signed_remainder(a, b);
  if (op != Op::shift_left && mixes_signs(a, b))
    return integer_arithmetic(op, as_signed(a), as_signed(b));
  const bool is_unsigned = a.dtype == DType::uint64 || b.dtype == DType::uint64;
  return {binary(op, is_unsigned ? cast(a.re, Reg::u64) : a.re, b.re),
          {},
          is_unsigned ? DType::uint64 : DType::int64,
          common_precision(a, b),
          a.weak && b.weak};
}

// Scaled by the divisor's larger part, so that no square overflows.
std::pair<Expr, Expr> complex_quotient(const Number& a, const Number& b) {
  const Expr scale = binary(Op::max, unary(Op::fabs, b.re), unary(Op::fabs, b.im));
  const Expr c = b.re / scale;
  const Expr d = b.im / scale;
  const Expr divisor = c * b.re + d * b.im;
  if (!a.im) return {a.re * c / divisor, -(a.re * d) / divisor};
  return {(a.re * c + a.im * d) / divisor, (a.im * c - a.re * d) / divisor};
}

// A missing imaginary part is zero, and costs nothing.
std::pair<Expr, Expr> inexact_parts(Op op, const Number& a, const Number& b) {
  const Expr re = binary(op, a.re, b.re);
  if (!b.im) {
    const bool scales = op == Op::mul || op == Op::div;
    return {re, a.im && scales ? binary(op, a.im, b.re) : a.im};
  }
  if (op == Op::div) return complex_quotient(a, b);
  if (op == Op::mul) {
    if (!a.im) return {re, a.re * b.im};
    return {re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  return {re, a.im ? binary(op, a.im, b.im) : op == Op::add ? b.im : -b.im};
}

Number arithmetic(Op op, const Number& a, const Number& b) {
  if (op != Op::div && !is_inexact(a.dtype) && !is_inexact(b.dtype)) {
    return integer_arithmetic(op, a, b);
  }
  const Reg precision = common_precision(a, b);
  const auto [re, im] = inexact_parts(op, to_float(a, precision), to_float(b, precision));
  return Number::inexact(re, im, a.weak && b.weak);
}

Number repeated_product(const Number& base, int count) {
  if (count == 2 && !base.im && base.re->op == Op::hypot) {
    const std::vector<Expr>& parts = base.re->args;
    return base.with_parts(binary(Op::norm, parts[0], parts[1]), {});
  }
  if (count == 1) return base;
  const Number half = repeated_product(base, count / 2);
  const Number square = arithmetic(Op::mul, half, half);
  return count % 2 == 0 ? square : arithmetic(Op::mul, square, base);
}

Number power(const Number& a, const Number& b) {
  const double exponent = b.im ? NAN : constant_value(b.re).value_or(NAN);
  const bool exact = !is_inexact(a.dtype) && !is_inexact(b.dtype) && !(exponent < 0);
  const Number base = exact ? a : to_float(a, common_precision(a, b));
  const double most = a.im ? 64 : 4;
  if (b.weak && exponent == std::floor(exponent) && std::abs(exponent) <= most) {
    if (exponent >= 2) return repeated_product(base, static_cast<int>(exponent));
    if (exponent < 0) {
      return arithmetic(Op::div, Number::constant(integer(1)),
                        repeated_product(base, static_cast<int>(-exponent)));
    }
  }
  if (exact) return integer_arithmetic(Op::power, a, b);
  if (b.weak && exponent == 0.5) return apply_function("sqrt", std::array{base});
  if (!a.im && !b.im) return arithmetic(Op::pow, base, b);
  const Number logarithm = apply_function("log", std::array{unify(a, b).first});
  const Number result = apply_function("exp", std::array{arithmetic(Op::mul, b, logarithm)});
  // The logarithm of zero would turn into NaN.
  const Expr nonzero = to_truth(a);
  return result.with_parts(where(nonzero, result.re, ~to_truth(b)),
                           where(nonzero, result.im, integer(0)));
}

Number compare(std::string_view symbol, const Number& a, const Number& b) {
  // Integers meet a float in 64 bits, so that neither side is rounded.
  const auto unrounded = [](Number n) {
    if (!n.weak && !is_inexact(n.dtype)) n.precision = Reg::f64;
    return n;
  };
  auto [x, y] = unify(unrounded(a), unrounded(b));
  if (symbol == "==" || symbol == "!=") {
    const Expr same = x.im ? equal(x.re, y.re) & equal(x.im, y.im) : equal(x.re, y.re);
    return truth_value(symbol == "==" ? same : ~same, a, b);
  }
  if (x.im) refuse(symbol, x);
  if (symbol[0] == '>') std::swap(x, y);
  return truth_value(symbol.size() == 1 ? x.re < y.re : x.re <= y.re, a, b);
}

}  // namespace

Number apply_binary(std::string_view symbol, const Number& a, const Number& b) {
  static const std::map<std::string_view, Op> kArithmetic{{"+", Op::add}, {"-", Op::sub},
                                                          {"*", Op::mul}, {"/", Op::div},
                                                          {"%", Op::mod}, {"//", Op::floor_div}};
  static const std::map<std::string_view, Op> kBitwise{{"&", Op::bit_and},
                                                       {"|", Op::bit_or},
                                                       {"^", Op::bit_xor},
                                                       {"<<", Op::shift_left},
                                                       {">>", Op::shift_right}};
  if (symbol == "**") return power(a, b);
  if (symbol == "and") return truth_value(to_truth(a) & to_truth(b), a, b);
  if (symbol == "or") return truth_value(to_truth(a) | to_truth(b), a, b);
  if (const auto found = kArithmetic.find(symbol); found != kArithmetic.end()) {
    if ((a.im || b.im) && (symbol == "%" || symbol == "//")) refuse(symbol, a.im ? a : b);
    return arithmetic(found->second, a, b);
  }
  const auto found = kBitwise.find(symbol);
  if (found == kBitwise.end()) return compare(symbol, a, b);
  if (is_inexact(a.dtype) || is_inexact(b.dtype)) refuse(symbol, is_inexact(a.dtype) ? a : b);
  if (symbol == "<<") return integer_arithmetic(Op::shift_left, a, b);
  const auto [x, y] = unify(a, b);
  const Expr left = x.dtype == DType::uint64 ? cast(x.re, Reg::u64) : x.re;
  return x.with_parts(binary(found->second, left, y.re), {});
}

Number apply_unary(std::string_view symbol, const Number& a) {
  if (symbol == "+") return a;
  if (symbol == "not") return truth_value(~to_truth(a), a, a);
  if (symbol == "-") {
    if (!is_inexact(a.dtype)) return integer_arithmetic(Op::sub, Number::constant(integer(0)), a);
    return Number::inexact(-a.re, a.im ? -a.im : a.im, a.weak);
  }
  if (is_inexact(a.dtype)) refuse(symbol, a);
  if (a.dtype == DType::boolean) return a.with_parts(~to_truth(a), {});
  const Bounds limits = bounds_of(a.dtype);
  return a.with_parts(binary(Op::bit_xor, a.re, integer(limits.low < 0 ? -1 : limits.high)), {});
}

}  // namespace flowrun
