// Keys as unsigned numbers in the order that is wanted, for both devices. NVRTC compiles this file
// too, so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun::sort {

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
    return size > Word(infinity) ? Word(~Word(0))
                                 : Word(bits >= kSign ? kSign - size : kSign + size);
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

// One sort of `count` frames, of which those at the ranks [skip, skip + take) are wanted.
struct Block {
  const u8* in;
  u8* out;
  i64 count, skip, take;
};

// The parameter of the GPU's kernels.
struct DeviceBlock {
  Block block;
  void* keys;
  u32* places;  // none if the keys are the frames
};

}  // namespace flowrun::sort
