#pragma once

#include <limits>
#include <string_view>

#include "runtime/expr/expr.hpp"

namespace flowrun {

// The range of some values, and how far apart those lie that come from neighbouring integers or
// positions. The range of integers is certain. That of floats is an estimate, and stored floats
// have no spacing.
struct Resolution {
  double low = -1;
  double high = 1;
  double step = std::numeric_limits<double>::infinity();
  std::optional<DType> samples{};  // the integers of up to 32 bits that they were computed from

  double size() const { return std::max(-low, high); }
  double levels() const { return size() / step; }
  bool is_too_fine_for_float32() const {
    using Limits = std::numeric_limits<float>;
    return levels() > 0x1p23 || (levels() > 0 && (size() > Limits::max() || step < Limits::min()));
  }
};

// An expression with a user's dtype, on which the rules of docs/numbers.md act.
struct Number {
  Expr re;
  Expr im{};  // only of a complex number
  DType dtype = DType::float64;
  Reg precision = Reg::f64;  // the float it counts as
  bool weak = false;         // it holds no data, so it takes the precision of data that it meets
  std::optional<Resolution> resolution{};  // if more is known than the dtype says

  // Data of this dtype. The parts are widened, as stored-only types need.
  static Number data(DType dtype, const Expr& re, const Expr& im = {});
  static Number loaded(Load from);
  // Floats of either precision, or a complex number if there is an `im`.
  static Number inexact(const Expr& re, const Expr& im = {}, bool weak = false);
  static Number constant(const Expr& value);

  Resolution known_resolution() const;
  // For values that were only moved.
  void take_kind_of(const Number& source) {
    precision = source.precision;
    resolution = source.resolution;
  }
  // Other values of the same kind, such as these ones in another order.
  Number with_parts(const Expr& real_part, const Expr& imaginary_part) const;
};

// The float that a mix of two numbers is computed in.
Reg common_precision(const Number& a, const Number& b);
Number to_float(const Number& a, Reg precision);
inline Number to_float(const Number& a) { return to_float(a, a.precision); }
Expr to_truth(const Number& a);
// Whether floats of this precision hold its every value.
bool is_exact_in(const Number& a, Reg precision);
// Whether one is a uint64 and the other may be negative, so that no integer type holds both.
bool mixes_signs(const Number& a, const Number& b);

// Both numbers in NumPy's result type, except that integers stay integers.
std::pair<Number, Number> unify(const Number& a, const Number& b);

struct Conversion {
  Number number;
  Expr clipped{};  // true where the value didn't fit; absent if all do
};
// The rounding to float16 and bfloat16 happens when the result is stored.
Conversion convert(const Number& a, DType to);

// Python's operators by their symbols.
Number apply_binary(std::string_view symbol, const Number& a, const Number& b);
Number apply_unary(std::string_view symbol, const Number& a);

// NumPy's functions by name.
Number apply_function(std::string_view name, std::span<const Number> args);

}  // namespace flowrun
