// How loud a block is, for both devices. NVRTC compiles this file too, so it includes nothing
// there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun {

// Each is NaN or infinite if a value is.
template <class T>
struct Levels {
  T total_in = 0;  // of magnitudes
  T largest_in = 0;
  T largest_out = 0;

  FLOWRUN_INLINE Levels merged(Levels other) const {
    return {total_in + other.total_in, scalar::max(largest_in, other.largest_in),
            scalar::max(largest_out, other.largest_out)};
  }

  // The sum of |tap * x| from which on an output of the block is accurate enough. It is negative
  // if none can be.
  FLOWRUN_INLINE T least_sum(const T* weights) const {
    const T sum = weights[0] * total_in + weights[1] * largest_in + weights[2] * largest_out;
    return sum * 0 == 0 ? sum : -1;
  }
};

}  // namespace flowrun
