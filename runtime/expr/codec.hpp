// How each stored scalar type turns into a register and back, for both devices. NVRTC compiles
// this file too, after scalar.hpp, so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun::codec {

using scalar::bit_cast;

template <class Stored, class Register>
struct Plain {
  using Raw = Stored;
  using Value = Register;
  static FLOWRUN_INLINE Value decode(Raw raw) { return Value(raw); }
  static FLOWRUN_INLINE Raw encode(Value value) { return Raw(value); }
};

template <int kWidth, bool kSigned>
struct Packed : Plain<u8, i32> {
  static constexpr int kBits = kWidth;
  static FLOWRUN_INLINE i32 unpack(u8 byte, int place) {
    constexpr i32 kSign = kSigned ? 1 << (kBits - 1) : 0;
    return (((byte >> (place * kBits)) & ((1 << kBits) - 1)) ^ kSign) - kSign;
  }
};

struct boolean : Plain<u8, b8> {
  static FLOWRUN_INLINE b8 decode(u8 raw) { return raw != 0; }
};

struct centred8 : Plain<u8, f32> {
  static FLOWRUN_INLINE f32 decode(u8 raw) { return f32(raw) - 127.5F; }
  static FLOWRUN_INLINE u8 encode(f32 value) { return u8(i32(value + 127.5F)); }
};

struct bfloat16 : Plain<u16, f32> {
  static FLOWRUN_INLINE f32 decode(u16 raw) { return bit_cast<f32>(u32(raw) << 16); }
  static FLOWRUN_INLINE u16 encode(f32 value) {
    const u32 bits = bit_cast<u32>(value);
    return u16(value != value ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
  }
};

// Without branches, so that loops over it vectorise.
struct float16 : Plain<u16, f32> {
  static FLOWRUN_INLINE f32 decode(u16 raw) {
    const u32 size = raw & 0x7fffU;
    const u32 normal = (size << 13) + (size >= 0x7c00 ? 224U << 23 : 112U << 23);
    const u32 tiny = bit_cast<u32>(f32(i32(size)) * 0x1p-24F);
    return bit_cast<f32>((size < 0x400 ? tiny : normal) | (u32(raw) >> 15 << 31));
  }
  static FLOWRUN_INLINE u16 encode(f32 value) {
    const u32 size = bit_cast<u32>(value) & 0x7fffffffU;
    const u32 normal = (size - (112U << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
    // Next to 0.5, a float32 has exactly the spacing of the subnormal halves.
    const u32 tiny = bit_cast<u32>(bit_cast<f32>(size) + 0.5F) - bit_cast<u32>(0.5F);
    const u32 is_tiny = 0U - u32(size < 113U << 23);
    const u32 finite = scalar::min((tiny & is_tiny) | (normal & ~is_tiny), 0x7c00U);
    const u32 half = finite | u32(size > 0x7f800000U) << 9;
    return u16(half | (bit_cast<u32>(value) >> 31 << 15));
  }
};

using int8 = Plain<i8, i32>;
using int16 = Plain<i16, i32>;
using int32 = Plain<i32, i32>;
using int64 = Plain<i64, i64>;
using uint8 = Plain<u8, i32>;
using uint16 = Plain<u16, i32>;
using uint32 = Plain<u32, i64>;
using uint64 = Plain<u64, u64>;
using float32 = Plain<f32, f32>;
using float64 = Plain<f64, f64>;
using uint1 = Packed<1, false>;
using uint2 = Packed<2, false>;
using uint4 = Packed<4, false>;
using int4 = Packed<4, true>;

template <class Codec>
concept IsPacked = Codec::kBits > 0;

FLOWRUN_INLINE u32 swap_bytes(u32 a) {
  return a << 24 | (a & 0xff00) << 8 | (a >> 8 & 0xff00) | a >> 24;
}

template <class T>
FLOWRUN_INLINE T swapped(T raw) {
  if constexpr (sizeof(T) == 2) {
    return T(u16(raw) << 8 | u16(raw) >> 8);
  } else if constexpr (sizeof(T) == 4) {
    return bit_cast<T>(swap_bytes(bit_cast<u32>(raw)));
  } else if constexpr (sizeof(T) == 8) {
    const u64 bits = bit_cast<u64>(raw);
    return bit_cast<T>(u64(swap_bytes(u32(bits))) << 32 | swap_bytes(u32(bits >> 32)));
  } else {
    return raw;
  }
}

template <class Codec, bool kSwapped>
FLOWRUN_INLINE typename Codec::Value load(const u8* data, i64 at) {
  if constexpr (IsPacked<Codec>) {
    constexpr u64 kPerByte = 8 / Codec::kBits;
    return Codec::unpack(data[u64(at) / kPerByte], int(u64(at) % kPerByte));
  } else {
    const auto raw = reinterpret_cast<const typename Codec::Raw*>(data)[at];
    if constexpr (kSwapped) return Codec::decode(swapped(raw));
    return Codec::decode(raw);
  }
}

// Every NaN is stored alike, since which one an operation yields varies with the instruction.
template <class Codec>
FLOWRUN_INLINE void store(u8* data, i64 at, typename Codec::Value value) {
  using Value = typename Codec::Value;
  if constexpr (scalar::kIsFloat<Value>) {
    // NOLINTNEXTLINE(misc-redundant-expression)
    value = value == value ? value : Value(bit_cast<f32>(0x7fc00000));
  }
  reinterpret_cast<typename Codec::Raw*>(data)[at] = Codec::encode(value);
}

}  // namespace flowrun::codec
