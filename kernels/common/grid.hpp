// A stencil's neighbours and boundaries, for both devices. NVRTC compiles this file too, so it
// includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun::stencil {

enum class Boundary : u8 { reflect, constant, nearest, wrap };

// The last three are those that weights may cover; the ones that they don't have size 1. The first
// counts separate grids.
inline constexpr int kAxes = 4;

struct Tap {
  i64 offset[kAxes];
  f64 weight;
};

struct Grid {
  i64 size[kAxes];
  Boundary boundary;
  int stream_axis;  // or -1. It never wraps, since its other end is out of a chunk's reach.

  FLOWRUN_INLINE bool wraps(int axis) const {
    return boundary == Boundary::wrap && axis != stream_axis;
  }

  // Where a position outside an axis takes its value from, or -1 if it is zero.
  FLOWRUN_INLINE i64 folded(i64 position, int axis) const {
    const i64 n = size[axis];
    if (position >= 0 && position < n) return position;
    if (boundary == Boundary::constant) return -1;
    if (boundary == Boundary::nearest) return position < 0 ? 0 : n - 1;
    if (wraps(axis)) return scalar::mod(position, n);
    const i64 phase = scalar::mod(position, 2 * n);
    return phase < n ? phase : 2 * n - 1 - phase;
  }

  FLOWRUN_INLINE i64 stride(int axis) const {
    i64 elements = 1;
    for (int inner = axis + 1; inner < kAxes; ++inner) elements *= size[inner];
    return elements;
  }
};

struct Box {
  i64 begin[kAxes];
  i64 end[kAxes];
};

// Some steps for one box of a grid. `from` holds all that the box depends on, and `to` may be
// spoilt beside it.
struct Sweep {
  Buffer from;
  Buffer to;
  Grid grid;
  Box box;
  int steps;
};

// A copy of a part of the grid, seen along one axis as [outer][size][inner].
struct Block {
  i64 origin;
  i64 outer, size, inner;
};

// Sets the block's cells that lie up to `radius` beyond the axis's ends, so that a step needn't
// know about boundaries. The work may be shared among threads.
template <class T>
FLOWRUN_INLINE void fill_ghosts(T* cells, Block block, const Grid& grid, int axis, i64 radius,
                                int thread = 0, int threads = 1) {
  const auto [origin, outer, size, inner] = block;
  for (i64 ghost = -radius; ghost < radius; ++ghost) {
    const i64 position = ghost < 0 ? ghost : grid.size[axis] + ghost;
    const i64 source = grid.folded(position, axis);
    const i64 to = position - origin;
    const i64 from = source < 0 ? to : source - origin;
    if (to < 0 || to >= size || from < 0 || from >= size) continue;
    const auto fill = [&](i64 line, i64 k) {
      T* first = cells + line * size * inner + k;
      first[to * inner] = source < 0 ? 0 : first[from * inner];
    };
    if (inner == 1) {
      for (i64 line = thread; line < outer; line += threads) fill(line, 0);
      continue;
    }
    for (i64 line = 0; line < outer; ++line) {
      for (i64 k = thread; k < inner; k += threads) fill(line, k);
    }
  }
}

}  // namespace flowrun::stencil
