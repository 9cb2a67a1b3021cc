// Promotion and conversion.
#include "runtime/expr/number.hpp"

#include <cmath>

namespace flowrun {
namespace {

Reg precision_of(DType dtype) {
  const int bits = info(dtype).bits / parts_of(dtype);
  return bits <= (is_inexact(dtype) ? 32 : 16) ? Reg::f32 : Reg::f64;
}

DType integer_result(DType a, DType b) {
  if (a == DType::boolean || b == DType::boolean) return a == DType::boolean ? b : a;
  if (a == DType::uint64 || b == DType::uint64) return DType::uint64;
  if (info(a).kind == info(b).kind) return info(a).bits > info(b).bits ? a : b;
  if (info(a).kind == Kind::unsigned_int) std::swap(a, b);
  return dtype_of(Kind::signed_int, std::max(info(a).bits, 2 * info(b).bits));
}

// A constant that fits the data's type leaves it as it is.
DType integer_result(const Number& a, const Number& b) {
  if (a.weak && !b.weak) return integer_result(b, a);
  if (b.weak && !a.weak && a.dtype != DType::boolean && b.re->bounds.within(bounds_of(a.dtype))) {
    return a.dtype;
  }
  return integer_result(a.dtype, b.dtype);
}

Expr either(const Expr& a, const Expr& b) { return a && b ? a | b : a ? a : b; }

// Returns the saturated value, and adds the cases that were to `clipped`.
Expr saturate(const Expr& value, DType to, Expr& clipped) {
  const Bounds limits = bounds_of(to);
  const Reg type = register_of(to);
  if (!is_float(value->type) && value->bounds.within(limits)) return cast(value, type);
  Expr below;
  Expr above;
  Expr unfit;
  Expr inside = value;
  if (is_float(value->type)) {
    // The largest integer may not be a float, but the one after it is a power of two.
    inside = unary(Op::rint, value);
    below = inside < real(static_cast<double>(limits.low), value->type);
    above = real(static_cast<double>(limits.high + 1), value->type) <= inside;
    unfit = below | above | is_nan(value);
    inside = where(unfit, integer(0), inside);
  } else {
    below = value < integer(limits.low);
    above = integer(limits.high) < value;
    unfit = below | above;
  }
  clipped = either(clipped, unfit);
  return where(below, integer(limits.low),
               where(above, integer(limits.high), cast(inside, type, limits)));
}

Expr convert_part(const Expr& value, DType to, Expr& clipped) {
  switch (to) {
    case DType::boolean:
      return cast(value, Reg::b8);
    case DType::float16:
    case DType::bfloat16:
      return value->type == Reg::f32 ? value : unary(Op::round_to_odd, cast(value, Reg::f64));
    case DType::cint8:
      return saturate(value, DType::int8, clipped);
    case DType::cint16:
      return saturate(value, DType::int16, clipped);
    case DType::cuint8: {
      const Expr zero_level = real(127.5, Reg::f32);
      return saturate(value + zero_level, DType::uint8, clipped) - zero_level;
    }
    default:
      return is_inexact(to) ? cast(value, register_of(to)) : saturate(value, to, clipped);
  }
}

}  // namespace

Number Number::data(DType dtype, const Expr& re, const Expr& im) {
  const DType wide = info(dtype).widened;
  const auto widen = [&](const Expr& part) {
    return part && is_inexact(wide) ? cast(part, register_of(wide)) : part;
  };
  return {widen(re), widen(im), wide, precision_of(wide)};
}

Number Number::loaded(Load from) {
  const Expr re = load(from);
  from.part = 1;
  return data(from.dtype, re, is_complex(from.dtype) ? load(from) : Expr{});
}

Number Number::inexact(const Expr& re, const Expr& im, bool weak) {
  const int bits = 8 * size_of(re->type);
  const DType dtype = im ? dtype_of(Kind::complex, 2 * bits) : dtype_of(Kind::real, bits);
  return {re, im ? cast(im, re->type) : im, dtype, re->type, weak};
}

Number Number::constant(const Expr& value) {
  const DType dtype = value->type == Reg::i32 ? DType::int64 : dtype_of(value->type);
  return {value, {}, dtype, Reg::f64, true};
}

Resolution Number::known_resolution() const {
  if (resolution || is_inexact(dtype)) return resolution.value_or(Resolution{});
  const Bounds range = weak ? re->bounds : bounds_of(dtype);
  const bool is_sample = !weak && dtype != DType::boolean && info(dtype).bits <= 32;
  return {static_cast<double>(range.low), static_cast<double>(range.high), 1,
          is_sample ? std::optional{dtype} : std::nullopt};
}

Number Number::with_parts(const Expr& real_part, const Expr& imaginary_part) const {
  return {real_part, imaginary_part, dtype, precision, weak, resolution};
}

Reg common_precision(const Number& a, const Number& b) {
  if (a.weak != b.weak) return a.weak ? b.precision : a.precision;
  return std::max(a.precision, b.precision);
}

Number to_float(const Number& a, Reg precision) {
  Expr re = cast(a.re, precision);
  // A constant that float32 would turn into 0 or infinity stays visible to whoever picks a
  // precision.
  const double size = a.re->type == Reg::f64 ? std::abs(constant_value(a.re).value_or(1)) : 1;
  if (precision == Reg::f32 && std::isnormal(size) && !std::isnormal(static_cast<float>(size)))
    re = Expr{{.op = Op::cast, .type = precision, .args = {a.re}}};
  return Number::inexact(re, a.im, a.weak);
}

Expr to_truth(const Number& a) {
  return either(cast(a.re, Reg::b8), a.im ? cast(a.im, Reg::b8) : Expr{});
}

bool is_exact_in(const Number& a, Reg precision) {
  if (is_inexact(a.dtype)) return a.re->type <= precision;
  return a.known_resolution().size() < (precision == Reg::f32 ? 0x1p24 : 0x1p53);
}

bool mixes_signs(const Number& a, const Number& b) {
  if (a.dtype != DType::uint64) return b.dtype == DType::uint64 && mixes_signs(b, a);
  return !is_inexact(b.dtype) && (b.resolution ? b.resolution->low < 0 : b.re->bounds.low < 0);
}

std::pair<Number, Number> unify(const Number& a, const Number& b) {
  const Reg precision = common_precision(a, b);
  const bool weak = a.weak && b.weak;
  const auto promoted = [&](const Number& x) {
    if (!is_inexact(a.dtype) && !is_inexact(b.dtype)) {
      return Number{x.re, {}, integer_result(a, b), precision, weak};
    }
    const bool needs_zero = (a.im || b.im) && !x.im;
    return Number::inexact(cast(x.re, precision), needs_zero ? integer(0) : x.im, weak);
  };
  return {promoted(a), promoted(b)};
}

Conversion convert(const Number& a, DType to) {
  if (a.im && !is_complex(to)) {
    throw InputError{fmt::format(
        "converting {} to {} would drop the imaginary part; take real(x) or abs(x) first",
        name_of(a.dtype), name_of(to))};
  }
  Expr clipped;
  const Expr re = convert_part(a.re, to, clipped);
  const Expr im = is_complex(to) ? convert_part(a.im ? a.im : integer(0), to, clipped) : Expr{};
  Number converted{re, im, to, precision_of(to)};
  converted.resolution = converted.known_resolution();
  return {converted, clipped};
}

}  // namespace flowrun
