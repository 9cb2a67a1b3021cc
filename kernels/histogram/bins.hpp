// NumPy's equal bins, for both devices. NVRTC compiles this file too, so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun {

// NumPy computes the edges in `Edge`, rounds them to the data's type, and compares with those.
template <class T, class Edge>
struct Bins {
  FLOWRUN_INLINE Bins(const f64* range, i32 bins)
      : low{T(range[0])},
        high{T(range[1])},
        zoom{zoom_for(range[1] - range[0])},
        unzoom{1 / zoom},
        scale{T(bins / ((range[1] - range[0]) * zoom))},
        start{Edge(range[0]) * zoom},
        step{(Edge(range[1]) * zoom - Edge(range[0]) * zoom) / Edge(bins)},
        count{bins} {}

  // A power of two that keeps a range's width, and its inverse, from overflowing.
  static FLOWRUN_INLINE T zoom_for(f64 width) {
    return width < 0x1p-64 ? T(0x1p80) : width > 0x1p64 ? T(0x1p-40) : T(1);
  }

  FLOWRUN_INLINE T edge(T number) const { return T((Edge(number) * step + start) * unzoom); }

  // The bin, or `count` for a value in none. Arithmetic finds the nearest edge, and a comparison
  // tells on which side of it the value lies.
  FLOWRUN_INLINE i32 of(T value) const {
    const bool inside = (value >= low) & (value <= high);
    const T nearest = scalar::rint(inside ? (value * zoom - low * zoom) * scale : T(0));
    const i32 bin = i32(nearest) - i32(value < edge(nearest));
    return inside ? scalar::max(0, scalar::min(bin, count - 1)) : count;
  }

  T low, high, zoom, unzoom, scale;
  Edge start, step;
  i32 count;
};

}  // namespace flowrun
