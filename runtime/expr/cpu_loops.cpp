#include "runtime/expr/cpu_loops.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <type_traits>

#include "runtime/base/dispatch.hpp"
#include "runtime/expr/codec.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/expr/cpu_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// After highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// clang-format off
template <class T> constexpr bool kAll = true;
template <class T> constexpr bool kFloats = std::is_floating_point_v<T>;
template <class T> constexpr bool kNumbers = sizeof(T) > 1;
template <class T> constexpr bool kBits = !kFloats<T>;
template <class T> constexpr bool kIntegers = kBits<T> && kNumbers<T>;
template <class T> constexpr bool kUnsigned = std::is_same_v<T, u64>;
template <class T> constexpr bool kDouble = std::is_same_v<T, f64>;
// clang-format on

template <class Result, class Element>
HWY_INLINE bool fill(void* out, int count, Element element) {
  auto* results = static_cast<Result*>(out);
#pragma GCC ivdep
#pragma GCC unroll 2
  for (int k = 0; k < count; ++k) results[k] = element(k);
  return false;
}

template <class T>
HWY_INLINE T item(const void* values, int k) {
  return static_cast<const T*>(values)[k];
}

#define FLOWRUN_CALL_1(function, T) function(item<T>(a, k))
#define FLOWRUN_CALL_2(function, T) function(item<T>(a, k), item<T>(b, k))
#define FLOWRUN_DEFINE_LOOP(name, types, operands, cost)                                           \
  template <class T>                                                                               \
  bool name##_loop(void* out, const void* a, [[maybe_unused]] const void* b, const void*,          \
                   int count) {                                                                    \
    const auto element = [=](int k) HWY_ATTR { return FLOWRUN_CALL_##operands(scalar::name, T); }; \
    return fill<decltype(element(0))>(out, count, element);                                        \
  }
FLOWRUN_SIMPLE_OPS(FLOWRUN_DEFINE_LOOP)

#undef FLOWRUN_SLEEF_F32
#undef FLOWRUN_SLEEF_F64
#if defined(__clang__)
// It would pass SLEEF's wide vectors in memory, so it gets the C library's functions.
#elif HWY_TARGET == HWY_AVX3
#define FLOWRUN_SLEEF_F32(name, bound) Sleef_finz_##name##f16_##bound##avx512f
#define FLOWRUN_SLEEF_F64(name, bound) Sleef_finz_##name##d8_##bound##avx512f
#elif HWY_TARGET == HWY_AVX2
#define FLOWRUN_SLEEF_F32(name, bound) Sleef_finz_##name##f8_##bound##avx2
#define FLOWRUN_SLEEF_F64(name, bound) Sleef_finz_##name##d4_##bound##avx2
#endif

#ifdef FLOWRUN_SLEEF_F32
template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;
using Floats = decltype(Vector<f32>::raw);
using Doubles = decltype(Vector<f64>::raw);

template <class T, class Function>
HWY_INLINE void each_vector(T* out, const T* a, const T* b, int count, Function function) {
  const hn::ScalableTag<T> d;
  constexpr int kLanes = hn::MaxLanes(d);
  int k = 0;
  for (; k + kLanes <= count; k += kLanes) {
    hn::StoreU(Vector<T>{function(hn::LoadU(d, a + k).raw, hn::LoadU(d, b + k).raw)}, d, out + k);
  }
  if (k == count) return;
  T first[kLanes]{};
  T second[kLanes]{};
  std::memcpy(first, a + k, (count - k) * sizeof(T));
  std::memcpy(second, b + k, (count - k) * sizeof(T));
  hn::StoreU(Vector<T>{function(hn::LoadU(d, first).raw, hn::LoadU(d, second).raw)}, d, first);
  std::memcpy(out + k, first, (count - k) * sizeof(T));
}

// sleef.h declares these only when the whole file targets their instruction set. The `finz`
// variants give a lane the same result whatever its neighbours hold.
#define FLOWRUN_OPERANDS_1(a, b) a
#define FLOWRUN_OPERANDS_2(a, b) a, b
#define FLOWRUN_DEFINE_SLEEF_LOOP(name, bound, operands, cost)                                   \
  extern "C" Floats FLOWRUN_SLEEF_F32(name, bound)(FLOWRUN_OPERANDS_##operands(Floats, Floats)); \
  extern "C" Doubles FLOWRUN_SLEEF_F64(name,                                                     \
                                       bound)(FLOWRUN_OPERANDS_##operands(Doubles, Doubles));    \
  template <class T>                                                                             \
  bool name##_loop(void* out, const void* a, const void* b, const void*, int count) {            \
    each_vector(static_cast<T*>(out), static_cast<const T*>(a),                                  \
                static_cast<const T*>((operands) == 2 ? b : a), count,                           \
                [](auto x, [[maybe_unused]] auto y) HWY_ATTR {                                   \
                  if constexpr (kDouble<T>) {                                                    \
                    return FLOWRUN_SLEEF_F64(name, bound)(FLOWRUN_OPERANDS_##operands(x, y));    \
                  } else {                                                                       \
                    return FLOWRUN_SLEEF_F32(name, bound)(FLOWRUN_OPERANDS_##operands(x, y));    \
                  }                                                                              \
                });                                                                              \
    return false;                                                                                \
  }
FLOWRUN_TRANSCENDENTAL_OPS(FLOWRUN_DEFINE_SLEEF_LOOP)

// Highway's inline sine and cosine are as accurate as SLEEF's and twice as fast, but only for
// moderate arguments.
template <bool kSine>
bool circular_loop(void* out, const void* a, const void*, const void*, int count) {
  const auto* angles = static_cast<const f32*>(a);
  each_vector(static_cast<f32*>(out), angles, angles, count, [](Floats raw, Floats) HWY_ATTR {
    const hn::ScalableTag<f32> d;
    const Vector<f32> x{raw};
    const Vector<f32> quick =
        kSine ? hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, hn::Sin(d, x)) : hn::Cos(d, x);
    const auto moderate = hn::Lt(hn::Abs(x), hn::Set(d, 100.0F));
    if (HWY_LIKELY(hn::AllTrue(d, moderate))) return quick.raw;
    const Vector<f32> slow{kSine ? FLOWRUN_SLEEF_F32(sin, u35)(raw)
                                 : FLOWRUN_SLEEF_F32(cos, u35)(raw)};
    return hn::IfThenElse(moderate, quick, slow).raw;
  });
  return false;
}

// SLEEF gives up on some functions a little before their results overflow.
template <class T, Loop kSleef, T (*kExact)(T)>
bool to_the_limit_loop(void* out, const void* a, const void*, const void*, int count) {
  constexpr int kPiece = 256;
  for (int first = 0; first < count; first += kPiece) {
    const int size = std::min(kPiece, count - first);
    T* results = static_cast<T*>(out) + first;
    T operands[kPiece];  // `out` may be `a`
    std::copy_n(static_cast<const T*>(a) + first, size, operands);
    kSleef(results, operands, nullptr, nullptr, size);
    int infinite = 0;
    for (int k = 0; k < size; ++k) infinite |= static_cast<int>(std::isinf(results[k]));
    for (int k = 0; infinite != 0 && k < size; ++k) {
      if (std::isinf(results[k])) results[k] = kExact(operands[k]);
    }
  }
  return false;
}

// With AVX-512, refining an estimate rounds exactly as the square root instruction does, for every
// float in this range, in a third of the time.
bool refined_sqrt_loop(void* out, const void* a, const void*, const void*, int count) {
  const auto* values = static_cast<const f32*>(a);
  each_vector(static_cast<f32*>(out), values, values, count, [](Floats raw, Floats) HWY_ATTR {
    const hn::ScalableTag<f32> d;
    const Vector<f32> x{raw};
    const auto ordinary =
        hn::And(hn::Gt(x, hn::Set(d, 0x1p-100F)), hn::Lt(x, hn::Set(d, 0x1p100F)));
    if (HWY_TARGET != HWY_AVX3 || HWY_UNLIKELY(!hn::AllTrue(d, ordinary))) return hn::Sqrt(x).raw;
    const auto estimate = hn::ApproximateReciprocalSqrt(x);
    auto root = hn::Mul(x, estimate);
    auto half_inverse = hn::Mul(estimate, hn::Set(d, 0.5F));
    const auto error = hn::NegMulAdd(root, half_inverse, hn::Set(d, 0.5F));
    root = hn::MulAdd(root, error, root);
    half_inverse = hn::MulAdd(half_inverse, error, half_inverse);
    return hn::MulAdd(hn::NegMulAdd(root, root, x), half_inverse, root).raw;
  });
  return false;
}
#else
FLOWRUN_TRANSCENDENTAL_OPS(FLOWRUN_DEFINE_LOOP)
#endif

template <i64 (*kFunction)(i64, i64, u64&)>
bool checked_loop(void* out, const void* a, const void* b, const void*, int count) {
  u64 overflow = 0;
  fill<i64>(out, count,
            [&](int k) HWY_ATTR { return kFunction(item<i64>(a, k), item<i64>(b, k), overflow); });
  return overflow != 0;
}

template <class T>
bool where_loop(void* out, const void* test, const void* a, const void* b, int count) {
  return fill<T>(out, count, [=](int k) HWY_ATTR {
    return scalar::where(item<b8>(test, k), item<T>(a, k), item<T>(b, k));
  });
}

template <class From, class To>
bool cast_loop(void* out, const void* a, const void*, const void*, int count) {
  return fill<To>(out, count, [=](int k) HWY_ATTR { return static_cast<To>(item<From>(a, k)); });
}

template <class T>
bool copy_loop(void* out, const void* a, const void*, const void*, int count) {
  std::memmove(out, a, count * sizeof(T));
  return false;
}

template <class T>
Loop loop_on(Op op, Reg result) {
  constexpr Loop kCasts[]{nullptr,           cast_loop<T, i32>, cast_loop<T, i64>,
                          cast_loop<T, u64>, cast_loop<T, f32>, cast_loop<T, f64>};
  if (op == Op::cast) return kCasts[static_cast<int>(result)];
  if (op == Op::reinterpret) return copy_loop<T>;
  if (op == Op::where) return where_loop<T>;
#ifdef FLOWRUN_SLEEF_F32
  if constexpr (kFloats<T>) {
    if (op == Op::log1p) return to_the_limit_loop<T, log1p_loop<T>, scalar::log1p>;
    if (op == Op::sinh) return to_the_limit_loop<T, sinh_loop<T>, scalar::sinh>;
    if (op == Op::cosh) return to_the_limit_loop<T, cosh_loop<T>, scalar::cosh>;
  }
  if constexpr (std::is_same_v<T, f32>) {
    if (op == Op::sqrt) return refined_sqrt_loop;
    if (op == Op::sin || op == Op::cos)
      return op == Op::sin ? circular_loop<true> : circular_loop<false>;
  }
#endif
#define FLOWRUN_PICK(name, types, ...)         \
  if constexpr (types<T>) {                    \
    if (op == Op::name) return name##_loop<T>; \
  }
#define FLOWRUN_PICK_FLOAT(name, ...) FLOWRUN_PICK(name, kFloats)
#define FLOWRUN_PICK_CHECKED(name, ...) \
  if (op == Op::name) return checked_loop<scalar::name>;
  FLOWRUN_SIMPLE_OPS(FLOWRUN_PICK)
  FLOWRUN_TRANSCENDENTAL_OPS(FLOWRUN_PICK_FLOAT)
  FLOWRUN_CHECKED_OPS(FLOWRUN_PICK_CHECKED)
  throw std::logic_error{"no such operator for this type"};
}

Loop pick_loop(Op op, Reg operands, Reg result) {
  constexpr Loop (*kByType[])(Op, Reg){loop_on<b8>,  loop_on<i32>, loop_on<i64>,
                                       loop_on<u64>, loop_on<f32>, loop_on<f64>};
  return kByType[static_cast<int>(operands)](op, result);
}

template <class Stored>
void unpack(i32* out, const u8* data, i64 first, int count) {
  constexpr int kPerByte = 8 / Stored::kBits;
  int k = 0;
  for (; k < count && (first + k) % kPerByte != 0; ++k) {
    out[k] = codec::load<Stored, false>(data, first + k);
  }
  const u8* bytes = data + (first + k) / kPerByte;
  const i64 whole = (count - k) / kPerByte;
#pragma GCC ivdep
  for (i64 byte = 0; byte < whole; ++byte) {
    for (int place = 0; place < kPerByte; ++place) {
      out[k + byte * kPerByte + place] = Stored::unpack(bytes[byte], place);
    }
  }
  for (k += whole * kPerByte; k < count; ++k) out[k] = codec::load<Stored, false>(data, first + k);
}

// The common strides get loops of their own, which the compiler turns into shuffles.
template <class Stored, bool kSwapped>
void gather(void* out, const u8* data, i64 first, i64 stride, const i64* table, int count) {
  using Value = typename Stored::Value;
  constexpr bool kIsMove = std::is_same_v<Value, typename Stored::Raw> && !kSwapped;
  const auto at = [=](i64 k) HWY_ATTR { return codec::load<Stored, kSwapped>(data, first + k); };
  if (table != nullptr) {
    fill<Value>(out, count, [=](i64 k) HWY_ATTR { return at(table[k]); });
  } else if (stride == 0) {
    fill<Value>(out, count, [value = at(0)](i64) HWY_ATTR { return value; });
  } else if (stride == 1) {
    if constexpr (codec::IsPacked<Stored>) {
      unpack<Stored>(static_cast<i32*>(out), data, first, count);
    } else {
      fill<Value>(out, count, at);
    }
  } else if (stride == 2 && !kSwapped && !codec::IsPacked<Stored>) {
    fill<Value>(out, count, [=](i64 k) HWY_ATTR { return at(2 * k); });
  } else if (stride == -1 && !kSwapped && !codec::IsPacked<Stored>) {
    fill<Value>(out, count, [=](i64 k) HWY_ATTR { return at(-k); });
  } else if (stride == 3 && kIsMove) {
    fill<Value>(out, count, [=](i64 k) HWY_ATTR { return at(3 * k); });
  } else if (stride == -2 && kIsMove) {
    // The compiler has no shuffle that both skips and reverses.
    gather<Stored, kSwapped>(out, data, first - 2 * (i64{count} - 1), 2, nullptr, count);
    std::reverse(static_cast<Value*>(out), static_cast<Value*>(out) + count);
  } else {
    fill<Value>(out, count, [=](i64 k) HWY_ATTR { return at(stride * k); });
  }
}

template <class T>
void count_loop(void* out, const u8*, i64 first, i64 stride, const i64* table, int count) {
  if (table != nullptr) {
    fill<T>(out, count, [=](int k) HWY_ATTR { return static_cast<T>(first + table[k]); });
  } else {
    fill<T>(out, count, [=](T k) HWY_ATTR { return T(first) + T(stride) * k; });
  }
}

template <class Stored>
void scatter(u8* out, const void* first, const void* second, int count) {
  using Value = typename Stored::Value;
  if (second == nullptr) {
#pragma GCC ivdep
    for (int k = 0; k < count; ++k) codec::store<Stored>(out, k, item<Value>(first, k));
    return;
  }
#pragma GCC ivdep
  for (int k = 0; k < count; ++k) {
    codec::store<Stored>(out, 2 * i64{k}, item<Value>(first, k));
    codec::store<Stored>(out, 2 * i64{k} + 1, item<Value>(second, k));
  }
}

Gather pick_gather(Codec stored, bool swapped) {
#define FLOWRUN_GATHERS(name, reg) \
  {gather<codec::name, false>, gather<codec::name, (sizeof(codec::name::Raw) > 1)>},
  constexpr Gather kGathers[][2]{FLOWRUN_CODECS(FLOWRUN_GATHERS)};
  return kGathers[static_cast<int>(stored)][swapped ? 1 : 0];
}

Gather pick_gather_as_float(Codec stored) {
  if (stored == Codec::int8) return gather<codec::Plain<i8, f32>, false>;
  if (stored == Codec::uint8) return gather<codec::Plain<u8, f32>, false>;
  if (stored == Codec::int16) return gather<codec::Plain<i16, f32>, false>;
  return stored == Codec::uint16 ? gather<codec::Plain<u16, f32>, false> : nullptr;
}

template <class Element>
constexpr Gather kMove = gather<codec::Plain<Element, Element>, false>;

Gather pick_move(i64 bytes, bool is_pair) {
  if (is_pair) return bytes == 8 ? kMove<std::array<u32, 2>> : kMove<std::array<u64, 2>>;
  return bytes == 1 ? kMove<u8> : bytes == 2 ? kMove<u16> : bytes == 4 ? kMove<u32> : kMove<u64>;
}

Gather pick_count(Reg type) { return type == Reg::i32 ? count_loop<i32> : count_loop<i64>; }

Scatter pick_scatter(Codec stored) {
#define FLOWRUN_SCATTERS(name, reg) scatter<codec::name>,
  constexpr Scatter kScatters[]{FLOWRUN_CODECS(FLOWRUN_SCATTERS)};
  return kScatters[static_cast<int>(stored)];
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

Loop cpu_loop(Op op, Reg operands, Reg result) {
  return FLOWRUN_DISPATCH(pick_loop)(op, operands, result);
}
Gather cpu_gather(Codec codec, bool swapped) {
  return FLOWRUN_DISPATCH(pick_gather)(codec, swapped);
}
Gather cpu_gather_as_float(Codec codec) { return FLOWRUN_DISPATCH(pick_gather_as_float)(codec); }
Gather cpu_move(DType dtype) {
  return FLOWRUN_DISPATCH(pick_move)(bytes_of(dtype, 1), is_complex(dtype));
}
Gather cpu_count(Reg type) { return FLOWRUN_DISPATCH(pick_count)(type); }
Scatter cpu_scatter(Codec codec) { return FLOWRUN_DISPATCH(pick_scatter)(codec); }

}  // namespace flowrun
#endif
