// Every operator on one value, for both devices. NVRTC compiles this file too, after
// base/buffer.hpp, so it includes nothing there.
#pragma once

#ifdef __CUDACC_RTC__
#define FLOWRUN_LIBM(name) ::name
#define FLOWRUN_INLINE __forceinline__
#else
#include "runtime/base/buffer.hpp"
#define FLOWRUN_LIBM(name) __builtin_##name
#define FLOWRUN_INLINE inline __attribute__((always_inline))
#endif

namespace flowrun::scalar {

template <class T>
constexpr bool kIsFloat = T(0.5) != T(0);

template <class To, class From>
FLOWRUN_INLINE To bit_cast(From from) {
  To to;
  FLOWRUN_LIBM(memcpy)(&to, &from, sizeof to);
  return to;
}

// clang-format off
#define FLOWRUN_MATH_1(name)                                            \
  FLOWRUN_INLINE f32 name(f32 a) { return FLOWRUN_LIBM(name##f)(a); }   \
  FLOWRUN_INLINE f64 name(f64 a) { return FLOWRUN_LIBM(name)(a); }
#define FLOWRUN_MATH_2(name)                                                      \
  FLOWRUN_INLINE f32 name(f32 a, f32 b) { return FLOWRUN_LIBM(name##f)(a, b); }   \
  FLOWRUN_INLINE f64 name(f64 a, f64 b) { return FLOWRUN_LIBM(name)(a, b); }
FLOWRUN_MATH_1(sqrt) FLOWRUN_MATH_1(fabs) FLOWRUN_MATH_1(floor) FLOWRUN_MATH_1(ceil)
FLOWRUN_MATH_1(trunc) FLOWRUN_MATH_1(rint) FLOWRUN_MATH_1(exp) FLOWRUN_MATH_1(exp2)
FLOWRUN_MATH_1(expm1) FLOWRUN_MATH_1(log) FLOWRUN_MATH_1(log2) FLOWRUN_MATH_1(log10)
FLOWRUN_MATH_1(log1p) FLOWRUN_MATH_1(sin) FLOWRUN_MATH_1(cos) FLOWRUN_MATH_1(tan)
FLOWRUN_MATH_1(asin) FLOWRUN_MATH_1(acos) FLOWRUN_MATH_1(atan) FLOWRUN_MATH_1(sinh)
FLOWRUN_MATH_1(cosh) FLOWRUN_MATH_1(tanh) FLOWRUN_MATH_1(cbrt) FLOWRUN_MATH_1(erf)
FLOWRUN_MATH_2(atan2) FLOWRUN_MATH_2(hypot) FLOWRUN_MATH_2(pow) FLOWRUN_MATH_2(fmod)
FLOWRUN_MATH_2(copysign)

template <class T> FLOWRUN_INLINE T add(T a, T b) { return a + b; }
template <class T> FLOWRUN_INLINE T sub(T a, T b) { return a - b; }
template <class T> FLOWRUN_INLINE T mul(T a, T b) { return a * b; }
template <class T> FLOWRUN_INLINE T div(T a, T b) { return a / b; }
template <class T> FLOWRUN_INLINE T norm(T a, T b) { return a * a + b * b; }
template <class T> FLOWRUN_INLINE T neg(T a) { return -a; }
template <class T> FLOWRUN_INLINE bool is_nan(T a) { return a != a; }  // NOLINT(misc-redundant-expression)
template <class T> FLOWRUN_INLINE T min(T a, T b) { return (int(a < b) | int(is_nan(a))) ? a : b; }
template <class T> FLOWRUN_INLINE T max(T a, T b) { return (int(a > b) | int(is_nan(a))) ? a : b; }
template <class T> FLOWRUN_INLINE b8 less(T a, T b) { return a < b; }
template <class T> FLOWRUN_INLINE b8 less_equal(T a, T b) { return a <= b; }
template <class T> FLOWRUN_INLINE b8 equal(T a, T b) { return a == b; }
template <class T> FLOWRUN_INLINE b8 not_equal(T a, T b) { return a != b; }
template <class T> FLOWRUN_INLINE T bit_and(T a, T b) { return a & b; }
template <class T> FLOWRUN_INLINE T bit_or(T a, T b) { return a | b; }
template <class T> FLOWRUN_INLINE T bit_xor(T a, T b) { return a ^ b; }
template <class T> FLOWRUN_INLINE T where(b8 test, T a, T b) { return test ? a : b; }
// clang-format on

// As in NumPy, a negative count shifts every bit out.
template <class T>
FLOWRUN_INLINE T shift_left(T a, T count) {
  return u64(count) < 8 * sizeof(T) ? T(u64(a) << count) : T(0);
}
template <class T>
FLOWRUN_INLINE T shift_right(T a, T count) {
  constexpr T kLast = 8 * sizeof(T) - 1;
  return u64(count) <= u64(kLast) ? a >> count : (a >> kLast) >> 1;
}

// Python's remainder and floor division. An integer divided by zero gives zero.
template <class T>
FLOWRUN_INLINE T mod(T a, T b) {
  if constexpr (kIsFloat<T>) {
    const T rest = fmod(a, b);
    if (rest == 0) return copysign(T(0), b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
  } else {
    if (b == 0 || (T(-1) < T(1) && b == T(-1))) return 0;
    const T rest = a % b;
    return rest != 0 && (rest < T(1)) != (b < T(1)) ? rest + b : rest;
  }
}
template <class T>
FLOWRUN_INLINE T floor_div(T a, T b) {
  if constexpr (kIsFloat<T>) {
    if (b == 0) return a / b;
    const T rest = fmod(a, b);
    const T quotient = rint((a - rest) / b) - T(rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(T(0), a / b) : quotient;
  } else {
    if (b == 0) return 0;
    if (T(-1) < T(1) && b == T(-1)) return T(0 - u64(a));
    return a / b - T(a % b != 0 && (a < T(1)) != (b < T(1)));
  }
}

FLOWRUN_INLINE i64 checked_add(i64 a, i64 b, u64& overflow) {
  const i64 sum = i64(u64(a) + u64(b));
  overflow |= u64((a ^ sum) & (b ^ sum)) >> 63;
  return sum;
}
FLOWRUN_INLINE i64 checked_sub(i64 a, i64 b, u64& overflow) {
  const i64 difference = i64(u64(a) - u64(b));
  overflow |= u64((a ^ b) & (a ^ difference)) >> 63;
  return difference;
}
// A wrapped product is off by at least 2^64, far more than the float product's error.
FLOWRUN_INLINE i64 checked_mul(i64 a, i64 b, u64& overflow) {
  const i64 product = i64(u64(a) * u64(b));
  overflow |= u64(fabs(f64(a) * f64(b) - f64(product)) > 0x1p62);
  return product;
}
FLOWRUN_INLINE i64 checked_floor_div(i64 a, i64 b, u64& overflow) {
  overflow |= u64(u64(a) == u64{1} << 63 && b == -1);
  return floor_div(a, b);
}
FLOWRUN_INLINE i64 checked_shift_left(i64 a, i64 count, u64& overflow) {
  const i64 shifted = shift_left(a, count);
  overflow |= u64(shift_right(shifted, count) != a);
  return shifted;
}
// A fraction doesn't fit either.
FLOWRUN_INLINE i64 checked_power(i64 base, i64 exponent, u64& overflow) {
  if (exponent < 0 && base != 1 && base != -1) {
    overflow = 1;
    return 0;
  }
  i64 result = 1;
  for (u64 rest = u64(exponent); rest != 0; rest >>= 1) {
    if (rest & 1) result = checked_mul(result, base, overflow);
    if (rest > 1) base = checked_mul(base, base, overflow);
  }
  return result;
}
// The bit of `overflow` that tells of an index out of range.
constexpr u64 kStrayIndex = 2;
// A negative index counts from the end.
FLOWRUN_INLINE i64 checked_index(i64 index, i64 size, u64& overflow) {
  const i64 place = index < 0 ? index + size : index;
  const bool strays = u64(place) >= u64(size);
  overflow |= strays ? kStrayIndex : 0;
  return strays ? 0 : place;
}
FLOWRUN_INLINE u64 power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

// Narrows so that a second rounding, to 16 bits, gives what a single one would have.
FLOWRUN_INLINE f32 round_to_odd(f64 a) {
  const f32 nearest = f32(a);
  const u32 toward_zero = bit_cast<u32>(nearest) - u32(fabs(f64(nearest)) > fabs(a));
  return bit_cast<f32>(toward_zero | u32(f64(nearest) != a));
}

// The finaliser of SplitMix64.
FLOWRUN_INLINE u64 mix(u64 z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}
// In [0, 1). The key enters between two rounds, so no key's sequence is a shift of another's.
FLOWRUN_INLINE f64 uniform(u64 key, u64 counter) {
  return f64(i64(mix(mix((counter + 1) * 0x9e3779b97f4a7c15) ^ key) >> 11)) * 0x1p-53;
}

}  // namespace flowrun::scalar
