#include "kernels/expr/resolution.hpp"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace flowrun {
namespace {

// The rounding of a larger float32 angle shows in the fourth digit of its sine.
constexpr double kLargestAngle = 1024;

bool is_constant(const Expr& e) { return (e->op == Op::cast ? e->args[0] : e)->op == Op::constant; }
bool is_whole(const Expr& e) { return !is_float((e->op == Op::cast ? e->args[0] : e)->type); }

// The least rounding can turn these the other way.
bool decides(Op op) {
  return (op >= Op::less && op <= Op::not_equal) || (op >= Op::floor && op <= Op::rint) ||
         op == Op::floor_div;
}

Int128 clamped(double value, Bounds limits) {
  return std::clamp(static_cast<Int128>(value), limits.low, limits.high);
}

void set_range(Resolution& of, std::initializer_list<double> ends) {
  std::tie(of.low, of.high) = std::minmax(ends);
}

// Products and powers keep the relative distance between neighbours.
void set_levels(Resolution& of, double levels) {
  of.step = levels > 0 && of.size() > 0 ? of.size() / levels : INFINITY;
}

}  // namespace

Number ResolutionProbe::stand_in(const Number& operand, int source) {
  const Resolution own = sources_[source] = operand.known_resolution();
  ExprNode leaf{.op = Op::load, .type = register_of(operand.dtype), .load = {.value = source}};
  if (!is_inexact(operand.dtype)) {
    const Bounds limits = bounds_of(operand.dtype);
    leaf.bounds = {clamped(own.low, limits), clamped(own.high, limits)};
  }
  return {Expr{leaf}, operand.im ? Expr{leaf} : Expr{}, operand.dtype, operand.precision};
}

Resolution ResolutionProbe::examine(const Number& result) {
  const Resolution re = part_of(result.re);
  const Resolution im = result.im ? part_of(result.im) : re;
  return im.levels() > re.levels() ? im : re;
}

bool ResolutionProbe::is_from_fresh(const Expr& e) {
  return !e->args.empty() && std::ranges::all_of(e->args, [&](const Expr& arg) {
    return is_constant(arg) || part_of(arg).is_fresh;
  });
}

ResolutionProbe::Part ResolutionProbe::part_of(const Expr& e) {
  if (const auto found = parts_.find(e.get()); found != parts_.end()) return found->second;
  for (const Expr& arg : e->args) part_of(arg);
  Part part = derive(e);
  if (!is_float(e->type)) {
    part.low = static_cast<double>(e->bounds.low);
    part.high = static_cast<double>(e->bounds.high);
    if (!is_constant(e) && !(part.step >= 1 && std::isfinite(part.step))) part.step = 1;
  }
  for (const Expr& arg : e->args) {
    if (!part.samples && e->type != Reg::b8) part.samples = part_of(arg).samples;
    needs_float64_ |=
        decides(e->op) && arg->type == Reg::f32 && part_of(arg).is_fresh && !is_whole(arg);
  }
  part.is_fresh = !is_constant(e) && (!is_float(e->type) || is_from_fresh(e));
  needs_float64_ |= e->type == Reg::f32 && part.is_too_fine_for_float32();
  return parts_[e.get()] = part;
}

// Two terms of the same data change together, so the larger change is what shows.
ResolutionProbe::Part ResolutionProbe::sum_of(const Expr& e) {
  const Expr& left = e->args[0];
  const Expr& right = e->args[1];
  const Part a = part_of(left);
  const Part b = part_of(right);
  Part sum = is_constant(left) ? b : a;
  e->op == Op::sub || e->op == Op::checked_sub ? set_range(sum, {a.low - b.high, a.high - b.low})
                                               : set_range(sum, {a.low + b.low, a.high + b.high});
  if (is_constant(left) || is_constant(right)) {
    if (!is_float(e->type)) sum.step = 1;  // each digit of a whole offset is meant
  } else if (a.source >= 0 && a.source == b.source) {
    sum.step = std::max(a.step, b.step);
  } else {
    sum.step = std::min(a.step, b.step);
    sum.source = -1;
  }
  return sum;
}

// Neighbours differ by a share of the result. An envelope that has no data in it is left alone.
ResolutionProbe::Part ResolutionProbe::power_of(const Part& exponent, double log_of_base,
                                                bool is_narrow) {
  Part out{{-1, 1, exponent.levels() > 0 ? 1 : INFINITY}};
  if (!is_narrow || exponent.levels() == 0) return out;
  const double largest = std::max(exponent.low * log_of_base, exponent.high * log_of_base);
  set_range(out, {0, std::exp(std::clamp(largest, 0.0, 300.0))});
  out.step = out.size() * std::clamp(exponent.step * std::abs(log_of_base), DBL_EPSILON, 1.0);
  return out;
}

// Each value is one of the operands', so only their own spacing matters.
ResolutionProbe::Part ResolutionProbe::choice_of(const Expr& a, const Expr& b) {
  const auto exactly = [&](const Expr& e) {
    Part part = part_of(e);
    if (is_whole(e) && !is_constant(e)) part.step = 1;
    return part;
  };
  const Part first = exactly(a);
  const Part second = exactly(b);
  Part finer = is_constant(a) || second.levels() > first.levels() ? second : first;
  finer.source = -1;
  return finer;
}

ResolutionProbe::Part ResolutionProbe::derive(const Expr& e) {
  if (e->op == Op::load) {
    const auto found = sources_.find(e->load.value);
    return found == sources_.end() ? Part{} : Part{found->second, found->first};
  }
  if (e->args.empty()) {
    const double value = constant_value(e).value_or(0);
    return std::isfinite(value) ? Part{{value, value}} : Part{{0, 0}};
  }
  const Expr& last = e->args.back();
  const Part a = part_of(e->args[0]);
  const Part b = part_of(last);
  const double levels = std::max(a.levels(), b.levels());
  Part out = is_constant(e->args[0]) ? b : a;
  if (!is_constant(last) && out.source != b.source) out.source = -1;
  const auto reach = [&](double size) {
    set_range(out, {-size, size});
    set_levels(out, levels);
    return out;
  };
  const bool is_narrow = e->type == Reg::f32;
  switch (e->op) {
    case Op::add:
    case Op::sub:
    case Op::checked_add:
    case Op::checked_sub:
      return sum_of(e);
    case Op::mul:
    case Op::checked_mul:
      set_range(out, {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      if (a.source >= 0 && a.source == b.source && a.low == b.low && a.high == b.high) out.low = 0;
      set_levels(out, levels);
      return out;
    case Op::div:
      if (b.size() == 0 || (!is_constant(last) && b.levels() == 0)) return reach(1);
      if (!is_constant(last)) return reach(a.size() / b.size());
      set_range(out, {a.low / b.low, a.high / b.low});
      set_levels(out, levels);
      return out;
    case Op::where:
      return choice_of(e->args[1], last);
    case Op::min:
    case Op::max:
      out = choice_of(e->args[0], last);
      e->op == Op::min ? set_range(out, {std::min(a.low, b.low), std::min(a.high, b.high)})
                       : set_range(out, {std::max(a.low, b.low), std::max(a.high, b.high)});
      return out;
    case Op::cast:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::rint:
      return a;
    case Op::neg:
      set_range(out, {-a.high, -a.low});
      return out;
    case Op::fabs:
      set_range(out, {0, a.size()});
      return out;
    case Op::copysign:
      return reach(a.size());
    case Op::floor_div:
      return is_float(e->type) && b.size() > 0 ? reach(a.size() / b.size()) : Part{};
    case Op::sqrt:
      return reach(std::sqrt(a.size()));
    case Op::cbrt:
      return reach(std::cbrt(a.size()));
    case Op::hypot:
      reach(std::hypot(a.size(), b.size()));
      if (a.levels() > 0) out.step = std::min(out.step, a.step * a.size() / out.size());
      if (b.levels() > 0) out.step = std::min(out.step, b.step * b.size() / out.size());
      return out;
    case Op::exp:
    case Op::expm1:
      return power_of(a, 1, is_narrow && !is_whole(last));
    case Op::exp2:
      return power_of(a, std::numbers::ln2, is_narrow && !is_whole(last));
    case Op::norm:
      return reach(a.size() * a.size() + b.size() * b.size());
    case Op::pow:
      if (is_constant(last)) return reach(std::min(std::pow(a.size(), b.low), DBL_MAX));
      // The base's rounding grows with the exponent.
      needs_float64_ |= is_narrow && b.levels() > 0 && b.size() > 16;
      if (is_constant(e->args[0]) && a.low > 0) return power_of(b, std::log(a.low), is_narrow);
      break;
    case Op::log:
    case Op::log2:
    case Op::log10:
    case Op::log1p:
      return reach(1);
    case Op::mod:
    case Op::sin:
    case Op::cos:
    case Op::tan:
      needs_float64_ |= is_narrow && a.levels() > 0 && !is_whole(e->args[0]) &&
                        a.size() > kLargestAngle * (e->op == Op::mod ? b.size() : 1);
      break;
    default:
      break;
  }
  // What is left is a waveform, an envelope or the like, of which only the shape matters.
  return {{-1, 1, levels > 0 && is_float(e->type) ? 1 : INFINITY}};
}

}  // namespace flowrun
