#pragma once

#include <span>

#include "kernels/fir/levels.hpp"

namespace flowrun {

// The vectorised parts of mending a block.
template <class T>
struct MendLoops {
  static constexpr i64 kRun = 128;

  // `size` is a multiple of kRun.
  Levels<T> (*measure)(const T* in, const T* out, i64 size);
  // Whether each of kRun outputs, or else its sum over k of sizes[k] * |in[places[k]]|, reaches
  // `least`.
  bool (*reaches)(const T* out, const T* in, std::span<const i32> places, const T* sizes, T least);
};

MendLoops<f32> mend_loops(f32);
MendLoops<f64> mend_loops(f64);

}  // namespace flowrun
