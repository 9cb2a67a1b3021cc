// A stencil's neighbours and boundaries, for both devices. NVRTC compiles this file too, so it
// includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun::stencil {

enum class Boundary : u8 { reflect, constant, nearest, wrap };

struct Tap {
  i64 offset[3];
  f64 weight;
};

// The last three axes of the array; those that the weights don't cover have size 1.
struct Grid {
  i64 size[3];
  Boundary boundary;
  int stream_axis;  // or -1. It never wraps, since its other end is out of a chunk's reach.

  // Where a position outside an axis takes its value from, or -1 if it is zero.
  FLOWRUN_INLINE i64 folded(i64 position, int axis) const {
    const i64 n = size[axis];
    if (position >= 0 && position < n) return position;
    if (boundary == Boundary::constant) return -1;
    if (boundary == Boundary::nearest) return position < 0 ? 0 : n - 1;
    if (boundary == Boundary::wrap && axis != stream_axis) return scalar::mod(position, n);
    const i64 phase = scalar::mod(position, 2 * n);
    return phase < n ? phase : 2 * n - 1 - phase;
  }

  struct Point {
    i64 at[3];
  };

  FLOWRUN_INLINE Point point_of(i64 element) const {
    const u64 row = u64(element) / u64(size[2]);
    return {{i64(row / u64(size[1]) % u64(size[0])), i64(row % u64(size[1])),
             i64(u64(element) % u64(size[2]))}};
  }

  // Sets how many elements away a tap's value lies. Returns false if it is zero.
  FLOWRUN_INLINE bool reach(const Point& from, const Tap& tap, i64& distance) const {
    distance = 0;
    bool inside = true;
    for (int axis = 0; axis < 3; ++axis) {
      const i64 position = folded(from.at[axis] + tap.offset[axis], axis);
      inside = inside && position >= 0;
      distance = distance * size[axis] + position - from.at[axis];
    }
    return inside;
  }
};

}  // namespace flowrun::stencil
