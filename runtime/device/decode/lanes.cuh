// All that the decoders use of a GPU: the 32 lanes of a warp, and a few instructions.
//
// nvcc gets the instructions themselves. Any other compiler gets declarations, which the tests
// define with a coroutine for each lane (tests/device/warp.hpp).
#pragma once

#include "runtime/base/buffer.hpp"

#ifdef __CUDACC__
#define FLOWRUN_WARP __device__ __forceinline__
#define FLOWRUN_TABLE static __device__ const
#define FLOWRUN_UNROLLED _Pragma("unroll")
#else
#define FLOWRUN_WARP inline
#define FLOWRUN_TABLE inline constexpr
#define FLOWRUN_UNROLLED
#endif

namespace flowrun::decoders {

inline constexpr u32 kLanes = 32;

#ifdef __CUDACC__

FLOWRUN_WARP u32 own_lane() { return threadIdx.x; }
// Every lane must call these three together. Only the first orders what they do to memory.
FLOWRUN_WARP void sync_lanes() { __syncwarp(); }
FLOWRUN_WARP u32 from_lane(u32 value, u32 lane) { return __shfl_sync(~0U, value, lane); }
FLOWRUN_WARP u32 lanes_where(bool holds) { return __ballot_sync(~0U, holds); }

FLOWRUN_WARP void set_bits(u32& shared_word, u32 bits) { atomicOr(&shared_word, bits); }
FLOWRUN_WARP u32 count_bits(u32 bits) { return __popc(bits); }
FLOWRUN_WARP u32 lowest_bit(u32 bits) { return __ffs(bits) - 1; }
FLOWRUN_WARP u32 highest_bit(u32 bits) { return 31 - __clz(bits); }
FLOWRUN_WARP u32 reversed_bits(u32 bits) { return __brev(bits); }
// The shift is taken modulo 32.
FLOWRUN_WARP u32 shifted_pair(u32 low, u32 high, u32 by) { return __funnelshift_r(low, high, by); }

FLOWRUN_WARP void prefetch(const u8* at) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(at)));
}

// The compiler can't tell where a pointer that it has loaded leads.
template <class T>
FLOWRUN_WARP T* global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

#else

u32 own_lane();
// A lane that is at another line than the rest has diverged from them.
void sync_lanes(int line = __builtin_LINE());
u32 from_lane(u32 value, u32 lane, int line = __builtin_LINE());
u32 lanes_where(bool holds, int line = __builtin_LINE());

inline void set_bits(u32& word, u32 bits) { __atomic_fetch_or(&word, bits, __ATOMIC_RELAXED); }
inline u32 count_bits(u32 bits) { return __builtin_popcount(bits); }
inline u32 lowest_bit(u32 bits) { return __builtin_ctz(bits); }
inline u32 highest_bit(u32 bits) { return 31 - __builtin_clz(bits); }
inline u32 reversed_bits(u32 bits) {
  bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
  bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
  return __builtin_bswap32((bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f));
}
inline u32 shifted_pair(u32 low, u32 high, u32 by) { return (u64{high} << 32 | low) >> by % 32; }
inline void prefetch(const u8*) {}

template <class T>
T* global(T* pointer) {
  return pointer;
}

#endif

FLOWRUN_WARP u32 smaller(u32 a, u32 b) { return a < b ? a : b; }
FLOWRUN_WARP u32 larger(u32 a, u32 b) { return a > b ? a : b; }
// Of fewer than 32.
FLOWRUN_WARP u32 low_bits(u32 value, u32 count) { return value & ((1U << count) - 1); }

FLOWRUN_WARP bool any_lane(bool holds) { return lanes_where(holds) != 0; }

template <class T>
FLOWRUN_WARP T wide_from_lane(T value, u32 lane) {
  if constexpr (sizeof(T) == 8) {
    const T high = from_lane(static_cast<u32>(value >> 32), lane);
    return high << 32 | from_lane(static_cast<u32>(value), lane);
  } else {
    return static_cast<T>(from_lane(value, lane));
  }
}

// Over this lane and those before it.
template <class T>
FLOWRUN_WARP T running_sum(T value) {
  const u32 lane = own_lane();
  FLOWRUN_UNROLLED
  for (u32 apart = 1; apart < kLanes; apart *= 2) {
    const T earlier = wide_from_lane(value, (lane - apart) % kLanes);
    if (lane >= apart) value += earlier;
  }
  return value;
}

FLOWRUN_WARP u32 sum_of_lanes(u32 value) { return from_lane(running_sum(value), kLanes - 1); }

}  // namespace flowrun::decoders
