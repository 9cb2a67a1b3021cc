#include "kernels/common/full_scale.hpp"

#include <cmath>

namespace flowrun {
namespace {

double half_range(DType dtype) { return std::ldexp(1, info(dtype).bits / parts_of(dtype) - 1); }

// Unsigned types are centred on half their range, which cuint8 already is.
bool is_off_centre(DType dtype) { return info(dtype).kind == Kind::unsigned_int; }

Number with_constant(const Number& number, const char* symbol, double value) {
  return apply_binary(symbol, number, Number::constant(real(value, Reg::f64)));
}

}  // namespace

Stream normalized(const Stream& in, DType stored) {
  if (stored == DType::boolean || (is_inexact(stored) && !is_stored_only(stored))) return in;
  Number number = to_float(in.value);
  if (is_off_centre(stored)) number = with_constant(number, "-", half_range(stored));
  return in.with(with_constant(number, "*", 1 / half_range(stored)));
}

Stream denormalized(const Stream& in, DType to) {
  const Number number = with_constant(in.value, "*", half_range(to));
  return in.with(is_off_centre(to) ? with_constant(number, "+", half_range(to)) : number);
}

}  // namespace flowrun
