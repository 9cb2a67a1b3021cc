// One second-order section, for both devices. NVRTC compiles this file too, so it includes nothing
// there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun {

struct Section {
  f64 b0, b1, b2, a1, a2;

  // In the transposed second direct form, with SciPy's order of operations.
  template <class T>
  FLOWRUN_INLINE T next(T x, T& z0, T& z1) const {
    const T y = b0 * x + z0;
    z0 = b1 * x - a1 * y + z1;
    z1 = b2 * x - a2 * y;
    return y;
  }

  // The same, had the input always been x.
  FLOWRUN_INLINE f64 settle(f64 x, f64& z0, f64& z1) const {
    const f64 y = x * ((b0 + b1 + b2) / (1 + a1 + a2));
    z0 = y - b0 * x;
    z1 = b2 * x - a2 * y;
    return y;
  }
};

}  // namespace flowrun
