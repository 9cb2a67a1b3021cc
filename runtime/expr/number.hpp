#pragma once

#include <string_view>

#include "runtime/expr/expr.hpp"

namespace flowrun {

// An expression with a user's dtype, on which the rules of docs/numbers.md act.
struct Number {
  Expr re;
  Expr im{};  // only of a complex number
  DType dtype = DType::float64;
  Reg precision = Reg::f64;  // the float it counts as
  bool weak = false;         // it holds no data, so it takes the precision of data that it meets

  // Data of this dtype. The parts are widened, as stored-only types need.
  static Number data(DType dtype, const Expr& re, const Expr& im = {});
  static Number loaded(Load from);
  // Floats of either precision, or a complex number if there is an `im`.
  static Number inexact(const Expr& re, const Expr& im = {}, bool weak = false);
  static Number constant(const Expr& value);

  Number with_parts(const Expr& real_part, const Expr& imaginary_part) const;
};

// The float that a mix of two numbers is computed in.
Reg common_precision(const Number& a, const Number& b);
Number to_float(const Number& a, Reg precision);
inline Number to_float(const Number& a) { return to_float(a, a.precision); }
Expr to_truth(const Number& a);

// Both numbers in NumPy's result type.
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
