#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/base/dtype.hpp"

namespace flowrun {

// The types that arithmetic is done in. Narrower stored types widen to one of them when loaded.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"  // named after the aliases in base/buffer.hpp
enum class Reg : std::uint8_t { b8, i32, i64, u64, f32, f64 };
#pragma GCC diagnostic pop

// X(function of scalar.hpp, the types it takes, operands, cost in additions)
// clang-format off
#define FLOWRUN_SIMPLE_OPS(X)                                                                      \
  X(add, kNumbers, 2, 1) X(sub, kNumbers, 2, 1) X(mul, kNumbers, 2, 1) X(div, kFloats, 2, 6)       \
  X(neg, kFloats, 1, 1) X(min, kAll, 2, 1) X(max, kAll, 2, 1) X(mod, kNumbers, 2, 80)              \
  X(floor_div, kNumbers, 2, 80) X(less, kAll, 2, 1) X(less_equal, kAll, 2, 1) X(equal, kAll, 2, 1) \
  X(not_equal, kAll, 2, 1) X(bit_and, kBits, 2, 1) X(bit_or, kBits, 2, 1) X(bit_xor, kBits, 2, 1)  \
  X(shift_left, kIntegers, 2, 1) X(shift_right, kIntegers, 2, 1) X(power, kUnsigned, 2, 60)        \
  X(sqrt, kFloats, 1, 8) X(fabs, kFloats, 1, 1) X(floor, kFloats, 1, 1) X(ceil, kFloats, 1, 1)     \
  X(trunc, kFloats, 1, 1) X(rint, kFloats, 1, 1) X(copysign, kFloats, 2, 1)                        \
  X(round_to_odd, kDouble, 1, 3) X(uniform, kUnsigned, 2, 8) X(norm, kFloats, 2, 1)

// X(function, SLEEF's name for its error bound, operands, cost). Each is within 3.5 ulp.
#define FLOWRUN_TRANSCENDENTAL_OPS(X)                                                              \
  X(exp, u10, 1, 8) X(exp2, u10, 1, 8) X(expm1, u10, 1, 25) X(log, u35, 1, 10) X(log2, u35, 1, 10) \
  X(log10, u10, 1, 20) X(log1p, u10, 1, 20) X(sin, u35, 1, 7) X(cos, u35, 1, 7)                    \
  X(tan, u35, 1, 14) X(asin, u35, 1, 14) X(acos, u35, 1, 14) X(atan, u35, 1, 14)                   \
  X(sinh, u10, 1, 35) X(cosh, u10, 1, 35) X(tanh, u35, 1, 15) X(cbrt, u35, 1, 20)                  \
  X(erf, u10, 1, 35) X(atan2, u35, 2, 20) X(hypot, u05, 2, 25) X(pow, u10, 2, 50)

// X(function on int64 that reports overflow, cost)
#define FLOWRUN_CHECKED_OPS(X)                                                                     \
  X(checked_add, 2) X(checked_sub, 2) X(checked_mul, 5) X(checked_floor_div, 80)                   \
  X(checked_shift_left, 3) X(checked_power, 80) X(checked_index, 2)

// X(codec of codec.hpp, its register type)
#define FLOWRUN_CODECS(X)                                                                          \
  X(boolean, b8) X(int8, i32) X(int16, i32) X(int32, i32) X(int64, i64) X(uint8, i32)              \
  X(uint16, i32) X(uint32, i64) X(uint64, u64) X(float16, f32) X(bfloat16, f32) X(float32, f32)    \
  X(float64, f64) X(centred8, f32) X(uint1, i32) X(uint2, i32) X(uint4, i32) X(int4, i32)

#define FLOWRUN_ENUMERATOR(name, ...) name,
enum class Op : std::uint8_t {
  constant, index, load, lookup, cast, reinterpret, where,
  FLOWRUN_SIMPLE_OPS(FLOWRUN_ENUMERATOR)
  FLOWRUN_TRANSCENDENTAL_OPS(FLOWRUN_ENUMERATOR)
  FLOWRUN_CHECKED_OPS(FLOWRUN_ENUMERATOR)
};
enum class Codec : std::uint8_t { FLOWRUN_CODECS(FLOWRUN_ENUMERATOR) };
// clang-format on

inline bool is_checked(Op op) { return op >= Op::checked_add; }
inline bool is_float(Reg reg) { return reg >= Reg::f32; }
inline int size_of(Reg reg) {
  return reg == Reg::b8 ? 1 : reg == Reg::i32 || reg == Reg::f32 ? 4 : 8;
}

std::string_view name_of(Op op);
std::string_view name_of(Reg reg);
std::string_view name_of(Codec codec);
int cost_of(Op op);

Codec codec_of(DType dtype);  // of each part, for a complex type
Reg register_of(Codec codec);
DType dtype_of(Reg reg);
inline Reg register_of(DType dtype) { return register_of(codec_of(dtype)); }

}  // namespace flowrun
