#include "runtime/expr/expr.hpp"

#include <array>
#include <bit>
#include <functional>
#include <map>

#include "runtime/expr/cpu_loops.hpp"

namespace flowrun {
namespace {

Bounds bounds_of(Reg reg) { return is_float(reg) ? Bounds{} : bounds_of(dtype_of(reg)); }

Reg register_for(Bounds bounds) { return bounds.within(bounds_of(Reg::i32)) ? Reg::i32 : Reg::i64; }

Expr constant(Reg type, std::uint64_t bits) {
  Int128 value = bits;
  if (type == Reg::i32) value = static_cast<std::int32_t>(bits);
  if (type == Reg::i64) value = static_cast<int64_t>(bits);
  if (size_of(type) == 4) bits &= 0xffffffff;
  return Expr{{.op = Op::constant, .type = type, .bounds = {value, value}, .bits = bits}};
}

// Constants are folded by the loops that would otherwise compute them.
Expr make(Op op, Reg type, std::vector<Expr> args, Bounds bounds) {
  if (!std::ranges::all_of(args, [](const Expr& e) { return e->op == Op::constant; })) {
    return Expr{{.op = op, .type = type, .args = std::move(args), .bounds = bounds}};
  }
  std::array<std::array<std::uint64_t, 8>, 4> cells{};
  for (size_t k = 0; k < args.size(); ++k) cells[k][0] = args[k]->bits;
  const Loop loop = cpu_loop(op, args.back()->type, type);
  if (loop(cells[3].data(), cells[0].data(), cells[1].data(), cells[2].data(), 1)) {
    throw InputError{"integer overflow: a constant doesn't fit in int64"};
  }
  return constant(type, cells[3][0]);
}

template <class Function>
Bounds corners(Bounds a, Bounds b, Function f) {
  const auto [low, high] =
      std::minmax({f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)});
  return {low, high};
}

Int128 magnitude(Bounds a) { return std::max(-a.low, a.high); }

Bounds bitwise_bounds(Op op, Bounds a, Bounds b) {
  if (op == Op::bit_and && (a.low >= 0 || b.low >= 0)) {
    return {0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
  }
  Int128 limit = 1;
  while (limit <= std::max({a.high, b.high, ~a.low, ~b.low})) limit *= 2;
  return {a.low < 0 || b.low < 0 ? -limit : 0, limit - 1};
}

// For signed operands. The result may lie outside int64.
Bounds result_bounds(Op op, Bounds a, Bounds b) {
  const Bounds anything{-(Int128{1} << 64), Int128{1} << 64};
  switch (op) {
    case Op::add:
      return corners(a, b, std::plus{});
    case Op::sub:
      return corners(a, b, std::minus{});
    case Op::mul:
      return corners(a, b, std::multiplies{});
    case Op::min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::mod:
      return {std::min<Int128>(0, b.low), std::max<Int128>(0, b.high)};
    case Op::floor_div:
      if (b.low < 0) return {-magnitude(a), magnitude(a)};
      [[fallthrough]];
    case Op::shift_right:
      return {std::min<Int128>(0, a.low), std::max<Int128>(0, a.high)};
    case Op::shift_left:
      if (b.low < 0 || b.high > 62) return anything;
      return corners(a, b, [](Int128 x, Int128 count) { return x * (Int128{1} << count); });
    case Op::power:
      return anything;
    default:
      return bitwise_bounds(op, a, b);
  }
}

Op checked(Op op) {
  static const std::map<Op, Op> kChecked{
      {Op::add, Op::checked_add},     {Op::sub, Op::checked_sub},
      {Op::mul, Op::checked_mul},     {Op::floor_div, Op::checked_floor_div},
      {Op::power, Op::checked_power}, {Op::shift_left, Op::checked_shift_left}};
  return kChecked.at(op);
}

bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }

bool keeps_truth_values(Op op) {
  return op == Op::min || op == Op::max || (op >= Op::bit_and && op <= Op::bit_xor);
}

Expr compare(Op op, const Expr& a, const Expr& b) {
  const Reg type = std::max(a->type, b->type);
  Expr result = make(op, Reg::b8, {cast(a, type), cast(b, type)}, {0, 1});
  if (type != Reg::u64 || (a->bounds.low >= 0 && b->bounds.low >= 0)) return result;
  // A negative number would wrap to a large uint64.
  const bool left_is_signed = a->type != Reg::u64;
  const bool if_negative = op == Op::not_equal || (op != Op::equal && left_is_signed);
  return where((left_is_signed ? a : b) < integer(0), truth(if_negative), result);
}

}  // namespace

Expr::Expr(ExprNode node) {
  node.terms = 1;
  node.loads = node.op == Op::load || node.op == Op::lookup ? 1 : 0;
  for (const Expr& arg : node.args) {
    node.terms += arg->terms;
    node.loads += arg->loads;
  }
  node_ = std::make_shared<const ExprNode>(std::move(node));
}

Bounds bounds_of(DType integer_type) {
  const DTypeInfo& type = info(integer_type);
  if (type.kind == Kind::boolean) return {0, 1};
  const Int128 count = Int128{1} << type.bits;
  return type.kind == Kind::signed_int ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
}

Expr integer(Int128 value) {
  const bool is_unsigned = value > bounds_of(Reg::i64).high;
  return constant(is_unsigned ? Reg::u64 : register_for({value, value}),
                  static_cast<std::uint64_t>(value));
}

Expr truth(bool value) { return constant(Reg::b8, value ? 1 : 0); }

Expr real(double value, Reg type) {
  return cast(constant(Reg::f64, std::bit_cast<std::uint64_t>(value)), type);
}

Expr index(const Access& access) {
  const Reach reach = access.reach();
  if (reach.resident() && reach.end == reach.begin + 1) return integer(reach.begin);
  const Bounds bounds{reach.begin, reach.resident() ? reach.end - 1 : reach.end + 2 * kMaxElements};
  return Expr{{.op = Op::index,
               .type = register_for(bounds),
               .bounds = bounds,
               .access = access.simplified()}};
}

Expr load(const Load& from, const Access& access) {
  const Reg type = register_of(from.dtype);
  const Bounds bounds = is_inexact(from.dtype) ? bounds_of(type) : bounds_of(from.dtype);
  return Expr{{.op = Op::load, .type = type, .bounds = bounds, .access = access, .load = from}};
}

// Its operand counts scalars, of which a complex element has two.
Expr lookup(const Load& from, const Access& first, int64_t span, const Expr& offset) {
  Expr at = binary(Op::min, cast(offset, Reg::u64), integer(span - 1));
  if (const Expr start = index(first); constant_value(start) != 0) at = at + start;
  if (is_complex(from.dtype)) at = at + at;
  ExprNode node = *load(from, first).get();
  node.op = Op::lookup;
  node.args = {at};
  node.bits = span;
  return Expr{std::move(node)};
}

Expr checked_index(const Expr& at, int64_t size) {
  if (at->bounds.within({0, size - 1})) return at;
  if (at->op == Op::constant && !at->bounds.within({-size, size - 1}))
    throw InputError{fmt::format("index {} is out of range for {} entries", at->bounds.low, size)};
  const Expr wide = cast(at->type == Reg::u64 ? binary(Op::min, at, integer(size)) : at, Reg::i64);
  return make(Op::checked_index, Reg::i64, {wide, cast(integer(size), Reg::i64)},
              {0, std::max<int64_t>(size - 1, 0)});
}

std::optional<double> constant_value(const Expr& e) {
  if (e->op != Op::constant) return std::nullopt;
  return std::bit_cast<double>(cast(e, Reg::f64)->bits);
}

Expr cast(const Expr& e, Reg to, std::optional<Bounds> bounds) {
  if (e->type == to) return e;
  if (to == Reg::b8) return binary(Op::not_equal, e, integer(0));
  const bool keeps_value = !is_float(e->type) && e->bounds.within(bounds_of(to));
  return make(Op::cast, to, {e}, bounds.value_or(keeps_value ? e->bounds : bounds_of(to)));
}

Expr bits_as(const Expr& e, Reg to) { return make(Op::reinterpret, to, {e}, bounds_of(to)); }

Expr unary(Op op, const Expr& a) {
  return make(op, op == Op::round_to_odd ? Reg::f32 : a->type, {a}, {});
}

Expr binary(Op op, const Expr& a, const Expr& b) {
  if (is_comparison(op)) return compare(op, a, b);
  if (op == Op::uniform) return make(op, Reg::f64, {cast(a, Reg::u64), cast(b, Reg::u64)}, {});
  Reg type = std::max(a->type, b->type);
  Bounds bounds = bounds_of(type);
  if (type < Reg::u64 && !(type == Reg::b8 && keeps_truth_values(op))) {
    // Integer division has no vector instruction.
    const auto divisor = static_cast<std::uint64_t>(b->bounds.low);
    if (b->op == Op::constant && b->bounds.low > 0 && std::has_single_bit(divisor)) {
      if (op == Op::mod) return a & integer(divisor - 1);
      if (op == Op::floor_div)
        return binary(Op::shift_right, a, integer(std::countr_zero(divisor)));
    }
    bounds = result_bounds(op, a->bounds, b->bounds);
    type = std::max({register_for(bounds), register_for(a->bounds), register_for(b->bounds)});
    if (!bounds.within(bounds_of(Reg::i64))) {
      op = checked(op);
      bounds = bounds_of(Reg::i64);
    }
  }
  return make(op, type, {cast(a, type), cast(b, type)}, bounds);
}

Expr where(const Expr& test, const Expr& a, const Expr& b) {
  const Reg type = std::max(a->type, b->type);
  const Expr yes = cast(a, type);
  const Expr no = cast(b, type);
  if (test->op == Op::constant) return test->bits != 0 ? yes : no;
  return make(
      Op::where, type, {test, yes, no},
      {std::min(yes->bounds.low, no->bounds.low), std::max(yes->bounds.high, no->bounds.high)});
}

std::optional<std::vector<Expr>> with_leaves(std::span<const Expr> roots,
                                             const std::function<bool(ExprNode&)>& change) {
  std::map<const ExprNode*, Expr> done;
  bool possible = true;
  const std::function<Expr(const Expr&)> rewrite = [&](const Expr& e) {
    if (!e || e->op == Op::constant) return e;
    if (const auto found = done.find(e.get()); found != done.end()) return found->second;
    ExprNode node = *e.get();
    for (Expr& arg : node.args) arg = rewrite(arg);
    if (node.args.empty()) possible = possible && change(node);
    if (node.op == Op::lookup) possible = possible && node.access.reach().resident();
    return done[e.get()] = Expr{std::move(node)};
  };
  std::vector<Expr> result;
  for (const Expr& root : roots) result.push_back(rewrite(root));
  return possible ? std::optional{result} : std::nullopt;
}

std::optional<std::vector<Expr>> seen_through(std::span<const Expr> roots, const Access& view,
                                              bool guarded) {
  return with_leaves(roots, [&](ExprNode& leaf) {
    const std::optional<Access> access = leaf.access.through(view);
    leaf.access = access.value_or(Access{});
    leaf.load.guarded |= guarded;
    return access.has_value();
  });
}

}  // namespace flowrun
