// NumPy's functions on numbers.
#include <cmath>
#include <functional>
#include <map>
#include <numbers>

#include "runtime/base/text.hpp"
#include "runtime/expr/number.hpp"

namespace flowrun {
namespace {

using Args = std::span<const Number>;
using Parts = std::pair<Expr, Expr>;
using ComplexRule = std::function<Parts(const Expr& re, const Expr& im)>;

struct Function {
  size_t operands;
  bool takes_complex;
  std::function<Number(Args)> apply;
};

Parts complex_exp(const Expr& re, const Expr& im) {
  const Expr size = unary(Op::exp, re);
  return {size * unary(Op::cos, im), size * unary(Op::sin, im)};
}

ComplexRule complex_log(double log_of_base) {
  return [=](const Expr& re, const Expr& im) {
    const Expr scale = real(1 / log_of_base, re->type);
    // The modulus of finite parts may overflow.
    const Expr is_huge =
        real(0x1p126, re->type) < binary(Op::max, unary(Op::fabs, re), unary(Op::fabs, im));
    const Expr shrink = where(is_huge, real(0.5, re->type), integer(1));
    const Expr size = unary(Op::log, binary(Op::hypot, re * shrink, im * shrink)) +
                      where(is_huge, real(std::numbers::ln2, re->type), integer(0));
    return Parts{size * scale, binary(Op::atan2, im, re) * scale};
  };
}

Parts complex_sqrt(const Expr& re, const Expr& im) {
  const Expr zero = integer(0);
  const Expr half = real(0.5, re->type);
  const Expr quarter = real(0.25, re->type);  // or the sum of finite parts could overflow
  const Expr is_tiny = unary(Op::fabs, re) + unary(Op::fabs, im) < integer(1);
  const Expr shrink = where(is_tiny, integer(1), quarter);
  const Expr sum = unary(Op::fabs, re) * shrink + binary(Op::hypot, re * shrink, im * shrink);
  const Expr large = unary(Op::sqrt, sum * half) * where(is_tiny, integer(1), integer(2));
  const Expr small = where(equal(large, zero), zero, unary(Op::fabs, im) * half / large);
  return {where(re < zero, small, large), binary(Op::copysign, where(re < zero, large, small), im)};
}

Parts complex_sinh(const Expr& re, const Expr& im) {
  return {unary(Op::sinh, re) * unary(Op::cos, im), unary(Op::cosh, re) * unary(Op::sin, im)};
}

Parts complex_cosh(const Expr& re, const Expr& im) {
  return {unary(Op::cosh, re) * unary(Op::cos, im), unary(Op::sinh, re) * unary(Op::sin, im)};
}

Parts complex_tanh(const Expr& re, const Expr& im) {
  const Expr t = unary(Op::tanh, re);
  const Expr u = unary(Op::tan, im);
  const Expr cosh = unary(Op::cosh, re);
  const Expr divisor = integer(1) + t * t * u * u;
  return {t * (integer(1) + u * u) / divisor, u / (cosh * cosh) / divisor};
}

// The circular function -i f(iz) of a hyperbolic one.
ComplexRule circular(const ComplexRule& hyperbolic) {
  return [=](const Expr& re, const Expr& im) {
    const auto [x, y] = hyperbolic(-im, re);
    return Parts{y, -x};
  };
}

Function of_float(Op op, const ComplexRule& rule = {}) {
  return {1, rule != nullptr, [=](Args args) {
            const Number a = to_float(args[0]);
            const auto [re, im] = a.im ? rule(a.re, a.im) : Parts{unary(op, a.re), {}};
            return a.with_parts(re, im);
          }};
}

Function of_floats(Op op) {
  return {2, false, [=](Args args) {
            const Reg type = common_precision(args[0], args[1]);
            return Number::inexact(binary(op, cast(args[0].re, type), cast(args[1].re, type)), {},
                                   args[0].weak && args[1].weak);
          }};
}

Function rounding(Op op) {
  return {1, true, [=](Args args) {
            const Number& a = args[0];
            if (!is_inexact(a.dtype)) return a;
            return Number::inexact(unary(op, a.re), a.im ? unary(op, a.im) : a.im, a.weak);
          }};
}

Function test(const std::function<Expr(const Expr&)>& holds, bool negated = false) {
  return {1, true, [=](Args args) {
            const Number a = to_float(args[0]);
            const Expr any = a.im ? holds(a.re) | holds(a.im) : holds(a.re);
            return Number{
                negated ? ~any : any, {}, DType::boolean, a.weak ? Reg::f64 : Reg::f32, a.weak};
          }};
}

Function scaled(double factor) {
  return {1, false, [=](Args args) {
            return apply_binary("*", args[0], Number::constant(real(factor, Reg::f64)));
          }};
}

Expr is_infinite(const Expr& a) { return equal(unary(Op::fabs, a), real(INFINITY, a->type)); }

// As in NumPy, a choice between a uint64 and a signed integer is a float.
std::pair<Number, Number> as_choices(const Number& a, const Number& b) {
  return mixes_signs(a, b) ? unify(to_float(a, Reg::f64), to_float(b, Reg::f64)) : unify(a, b);
}

// Chooses by comparing, which is right even for a uint64 above a negative constant.
Number extreme(Op op, const Number& a, const Number& b) {
  const auto [x, y] = op == Op::max && (a.weak || b.weak) ? unify(a, b) : as_choices(a, b);
  if (x.dtype != DType::uint64) return x.with_parts(binary(op, x.re, y.re), {});
  const Expr first = op == Op::min ? x.re < y.re : y.re < x.re;
  return x.with_parts(cast(where(first, x.re, y.re), Reg::u64), {});
}

Number absolute(Args args) {
  const Number& a = args[0];
  if (a.im) return Number::inexact(binary(Op::hypot, a.re, a.im), {}, a.weak);
  if (is_inexact(a.dtype)) return Number::inexact(unary(Op::fabs, a.re), {}, a.weak);
  return a.dtype == DType::uint64 ? a : extreme(Op::max, a, apply_unary("-", a));
}

Number choose(Args args) {
  const auto [a, b] = as_choices(args[1], args[2]);
  const Expr holds = to_truth(args[0]);
  Number result = a.with_parts(where(holds, a.re, b.re), a.im ? where(holds, a.im, b.im) : a.im);
  if (result.dtype == DType::uint64) result.re = cast(result.re, Reg::u64);
  result.weak = a.weak && args[0].weak;
  return result;
}

Number sign(Args args) {
  const Number& a = args[0];
  const Expr zero = integer(0);
  const Expr result = where(zero < a.re, integer(1), where(a.re < zero, integer(-1), a.re));
  return is_inexact(a.dtype) ? Number::inexact(result, {}, a.weak) : a.with_parts(result, {});
}

Number real_part(Args args) {
  return args[0].im ? Number::inexact(args[0].re, {}, args[0].weak) : args[0];
}

Number imaginary_part(Args args) {
  const Number& a = args[0];
  return a.im ? Number::inexact(a.im, {}, a.weak) : a.with_parts(cast(integer(0), a.re->type), {});
}

Number conjugate(Args args) {
  return args[0].im ? args[0].with_parts(args[0].re, -args[0].im) : args[0];
}

Number angle(Args args) {
  const Number a = to_float(args[0]);
  return Number::inexact(binary(Op::atan2, a.im ? a.im : integer(0), a.re), {}, a.weak);
}

const std::map<std::string_view, Function>& functions() {
  using std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
  static const std::map<std::string_view, Function> kFunctions{
      {"sqrt", of_float(Op::sqrt, complex_sqrt)},
      {"cbrt", of_float(Op::cbrt)},
      {"exp", of_float(Op::exp, complex_exp)},
      {"exp2", of_float(Op::exp2)},
      {"expm1", of_float(Op::expm1)},
      {"log", of_float(Op::log, complex_log(1))},
      {"log2", of_float(Op::log2, complex_log(ln2))},
      {"log10", of_float(Op::log10, complex_log(ln10))},
      {"log1p", of_float(Op::log1p)},
      {"sin", of_float(Op::sin, circular(complex_sinh))},
      {"cos", of_float(Op::cos, [](auto& re, auto& im) { return complex_cosh(-im, re); })},
      {"tan", of_float(Op::tan, circular(complex_tanh))},
      {"sinh", of_float(Op::sinh, complex_sinh)},
      {"cosh", of_float(Op::cosh, complex_cosh)},
      {"tanh", of_float(Op::tanh, complex_tanh)},
      {"arcsin", of_float(Op::asin)},
      {"arccos", of_float(Op::acos)},
      {"arctan", of_float(Op::atan)},
      {"erf", of_float(Op::erf)},
      {"arctan2", of_floats(Op::atan2)},
      {"hypot", of_floats(Op::hypot)},
      {"copysign", of_floats(Op::copysign)},
      {"floor", rounding(Op::floor)},
      {"ceil", rounding(Op::ceil)},
      {"trunc", rounding(Op::trunc)},
      {"round", rounding(Op::rint)},
      {"rint", rounding(Op::rint)},
      {"isnan", test(is_nan)},
      {"isinf", test(is_infinite)},
      {"isfinite", test([](const Expr& a) { return is_nan(a) | is_infinite(a); }, true)},
      {"degrees", scaled(180 / pi)},
      {"radians", scaled(pi / 180)},
      {"abs", {1, true, absolute}},
      {"sign", {1, false, sign}},
      {"square", {1, true, [](Args a) { return apply_binary("*", a[0], a[0]); }}},
      {"power", {2, true, [](Args a) { return apply_binary("**", a[0], a[1]); }}},
      {"minimum", {2, false, [](Args a) { return extreme(Op::min, a[0], a[1]); }}},
      {"maximum", {2, false, [](Args a) { return extreme(Op::max, a[0], a[1]); }}},
      {"clip",
       {3, false, [](Args a) { return extreme(Op::min, extreme(Op::max, a[0], a[1]), a[2]); }}},
      {"where", {3, true, choose}},
      {"real", {1, true, real_part}},
      {"imag", {1, true, imaginary_part}},
      {"conj", {1, true, conjugate}},
      {"angle", {1, true, angle}},
  };
  return kFunctions;
}

}  // namespace

Number apply_function(std::string_view name, std::span<const Number> args) {
  const auto found = functions().find(name);
  if (found == functions().end()) {
    if (name == "min" || name == "max") {
      throw InputError{fmt::format("there is no function '{0}'; did you mean '{0}imum'?", name)};
    }
    std::vector<std::string> names;
    for (const auto& entry : functions()) names.emplace_back(entry.first);
    throw InputError{fmt::format("there is no function '{}'{}", name, suggest(name, names))};
  }
  const Function& function = found->second;
  if (args.size() != function.operands) {
    throw InputError{fmt::format("{} takes {} argument{}, not {}", name, function.operands,
                                 function.operands == 1 ? "" : "s", args.size())};
  }
  if (!function.takes_complex && std::ranges::any_of(args, [](auto& a) { return bool{a.im}; })) {
    throw InputError{fmt::format("{} doesn't take complex numbers", name)};
  }
  return function.apply(args);
}

}  // namespace flowrun
