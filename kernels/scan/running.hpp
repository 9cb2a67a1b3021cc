// What a scan keeps as it goes, for both devices. NVRTC compiles this file too, after the monoids,
// so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "kernels/fold/monoids.hpp"
#endif

namespace flowrun::scan {

enum class By : u8 { sum, prod, min, max };

// Integers are added and multiplied as uint64, which wraps, and each step to an int64 is checked.
template <By kBy, class InType, class StateType, class OutType>
struct Running {
  using In = InType;
  using State = StateType;
  using Out = OutType;

  static constexpr bool kIsChecked = kBy <= By::prod && !scalar::kIsFloat<Out> && Out(-1) < Out(1);

  static FLOWRUN_INLINE State start() {
    if constexpr (kBy <= By::prod) return kBy == By::sum ? 0 : 1;
    return monoid::Extreme < State, kBy == By::max > ::start();
  }
  static FLOWRUN_INLINE State merge(State a, State b) {
    if constexpr (kBy <= By::prod) return kBy == By::sum ? a + b : a * b;
    return monoid::Extreme < State, kBy == By::max > ::merge(a, b);
  }
  static FLOWRUN_INLINE void check(State before, State value, u64& overflow) {
    if constexpr (kIsChecked && kBy == By::sum)
      scalar::checked_add(i64(before), i64(value), overflow);
    if constexpr (kIsChecked && kBy == By::prod)
      scalar::checked_mul(i64(before), i64(value), overflow);
  }
  static FLOWRUN_INLINE Out result(State state) { return monoid::canonical(Out(state)); }
};

}  // namespace flowrun::scan
