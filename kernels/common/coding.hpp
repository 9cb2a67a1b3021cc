// Stored numbers as unsigned keys in the order that is wanted, for both devices. NVRTC compiles
// this file too, so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/base/dtype.hpp"
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun {

struct Coding {
  u64 flip;      // the bits that are inverted first
  u64 infinity;  // of a float; otherwise 0

  // Both zeros of a float have one key, and every NaN has the last.
  template <class Word>
  FLOWRUN_INLINE Word key_of(Word stored) const {
    constexpr Word kSign = Word(1) << (8 * sizeof(Word) - 1);
    const Word bits = stored ^ Word(flip);
    if (infinity == 0) return bits;
    const Word size = bits & Word(kSign - 1);
    const Word negative = Word(0) - Word(bits >= kSign);  // a branch on it would mostly be missed
    return size > Word(infinity) ? Word(~Word(0)) : Word(kSign + ((size ^ negative) - negative));
  }

  template <class Word>
  FLOWRUN_INLINE Word stored_of(Word key) const {
    constexpr Word kSign = Word(1) << (8 * sizeof(Word) - 1);
    return Word(infinity == 0 ? key
                : key < kSign ? kSign + (kSign - key)
                              : key - kSign) ^
           Word(flip);
  }
};

#ifndef __CUDACC_RTC__
inline Coding coding_of(DType dtype, bool descending = false) {
  const u64 sign = u64{1} << (info(dtype).bits - 1);
  if (!is_inexact(dtype)) {
    return {(info(dtype).kind == Kind::signed_int ? sign : 0) ^ (descending ? 2 * sign - 1 : 0), 0};
  }
  const int fraction_bits = dtype == DType::bfloat16  ? 7
                            : dtype == DType::float16 ? 10
                            : dtype == DType::float32 ? 23
                                                      : 52;
  return {descending ? sign : 0, sign - (u64{1} << fraction_bits)};
}
#endif

}  // namespace flowrun
