#include "kernels/common/sample_codes.hpp"

#include <array>
#include <cmath>

namespace flowrun {
namespace {

Expr shifted_left(const Expr& a, int count) { return binary(Op::shift_left, a, integer(count)); }
Expr shifted_right(const Expr& a, int count) { return binary(Op::shift_right, a, integer(count)); }
Expr single(double value) { return real(value, Reg::f32); }

Expr with_sign_flipped(const Expr& value, DType dtype) {
  const Bounds range = bounds_of(dtype);
  const Expr top_bit = integer(range.low < 0 ? range.low : range.high / 2 + 1);
  ExprNode flipped = *binary(Op::bit_xor, value, top_bit).get();
  if (flipped.op != Op::constant) flipped.bounds = range;
  return Expr{std::move(flipped)};
}

// A fraction of 24 bits times a power of 16. That is the square of a float32, so only the last
// product rounds. Below the least exponent that allows this, every result is zero anyway.
Expr from_ibm(const Expr& word) {
  const Expr exponent = binary(Op::max, word & integer(0x7f000000), integer(7 << 24));
  const Expr root = exponent - integer(13 << 23);
  const Expr signed_root = root | (word & integer(INT32_MIN));
  return cast(word & integer(0xffffff), Reg::f32) * bits_as(root, Reg::f32) *
         bits_as(signed_root, Reg::f32);
}

struct Float8 {
  explicit Float8(SampleCode code)
      : has_infinity{code == SampleCode::float8_e5m2},
        fraction_bits{has_infinity ? 2 : 3},
        bias{has_infinity ? 15 : 7} {}

  double least() const { return std::ldexp(1, 1 - bias - fraction_bits); }
  int dropped_bits() const { return 23 - fraction_bits; }
  Expr rebias() const { return integer((127 - bias) << 23); }

  Expr value_of(const Expr& byte) const {
    const Expr code = byte & integer(0x7f);
    const Expr normal = bits_as(shifted_left(code, dropped_bits()) + rebias(), Reg::f32);
    Expr size =
        where(code < integer(1 << fraction_bits), cast(code, Reg::f32) * single(least()), normal);
    if (has_infinity) size = where(equal(code, integer(kInfinity)), single(INFINITY), size);
    size = where(integer(has_infinity ? kInfinity : kNan - 1) < code, single(NAN), size);
    return where(byte < integer(0x80), size, -size);
  }

  // Without the sign, rounded to even, and with no limit. It means nothing for NaN.
  Expr code_of(const Expr& value) const {
    const Expr size = unary(Op::fabs, value);
    const Expr bits =
        binary(Op::min, bits_as(size, Reg::i32) & integer(INT32_MAX), integer(0x7f800000));
    const Expr half = integer((1 << (dropped_bits() - 1)) - 1) +
                      (shifted_right(bits, dropped_bits()) & integer(1));
    const Expr normal = shifted_right(bits - rebias() + half, dropped_bits());
    const Expr is_tiny = size < single(std::ldexp(1, 1 - bias));
    const Expr steps = unary(Op::rint, where(is_tiny, size, single(0)) * single(1 / least()));
    return where(is_tiny, cast(steps, Reg::i32, Bounds{0, 8}), normal);
  }

  static constexpr int kInfinity = 0x7c;
  static constexpr int kNan = 0x7f;

  bool has_infinity;
  int fraction_bits;
  int bias;
};

}  // namespace

std::string_view name_of(SampleCode code) {
  constexpr std::array kNames{"", "", "ibm32", "float8_e4m3fn", "float8_e5m2", "int24", "uint24"};
  return kNames.at(static_cast<size_t>(code));
}

DType with_other_sign(DType integer) {
  const DTypeInfo& type = info(integer);
  return dtype_of(type.kind == Kind::signed_int ? Kind::unsigned_int : Kind::signed_int, type.bits);
}

Stream decoded(const Stream& stored, SampleCode code) {
  const Expr& value = stored.value.re;
  const auto as = [&](DType dtype, const Expr& result) {
    return stored.with(Number::data(dtype, result));
  };
  switch (code) {
    case SampleCode::plain:
      return stored;
    case SampleCode::flipped_sign:
      return as(stored.dtype(), with_sign_flipped(value, stored.dtype()));
    case SampleCode::ibm_float:
      return as(DType::float32, from_ibm(value));
    case SampleCode::int24:
      return as(DType::int32, shifted_right(value, 8));
    case SampleCode::uint24:
      return as(DType::int32, shifted_right(value, 8) & integer(0xffffff));
    default:
      return as(DType::float32, Float8{code}.value_of(value));
  }
}

Stream as_float8(Builder& graph, const Stream& in, SampleCode code) {
  const Float8 type{code};
  const Expr value = convert(in.value, DType::float16).number.re;  // which is yet to be rounded
  const Expr is_negative = bits_as(value, Reg::i32) < integer(0);
  const Expr size = type.code_of(value);
  const auto bytes = [](const Stream& like, const Expr& byte) {
    return like.with(Number::data(DType::uint8, byte & integer(0xff)));
  };
  if (type.has_infinity) {
    const Expr finite = binary(Op::min, size, integer(Float8::kInfinity));
    return bytes(in, where(is_nan(value), integer(Float8::kNan),
                           finite | where(is_negative, integer(0x80), integer(0))));
  }
  // The greatest codes are put at the ends of int8, where a conversion clips and counts the rest.
  const Expr ranked =
      where(is_nan(value), integer(0), where(is_negative, integer(-2) - size, size + integer(1)));
  const Stream clipped = graph.convert(in.with(Number::data(DType::int32, ranked)), DType::int8);
  const Expr& rank = clipped.value.re;
  return bytes(clipped,
               where(equal(rank, integer(0)), integer(Float8::kNan),
                     where(rank < integer(0), integer(0x80 - 2) - rank, rank - integer(1))));
}

// Only a load swaps bytes, so the values are put in memory first.
Stream as_big_endian(Builder& graph, const Stream& in, SampleCode code) {
  Stream stored = decoded(in, code);
  const int bits = info(in.dtype()).bits;
  if (bits == 8) return stored;
  const Stream held = graph.materialize(stored);
  return held.with(Number::loaded(
      {.value = held.backing, .dtype = dtype_of(Kind::signed_int, bits), .swapped = true}));
}

}  // namespace flowrun
