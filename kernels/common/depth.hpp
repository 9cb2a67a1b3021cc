#pragma once

#include <vector>

#include "runtime/plan/builder.hpp"

namespace flowrun {

inline constexpr int kWindowsInFlight = 2;

// One axis, cut into equal windows that overlap by their halos. Unless it wraps, they stay within
// it, so the first and the last need only one halo.
struct Cut {
  int64_t size;
  int64_t window;
  int64_t halo;
  bool wraps;

  int64_t stride() const { return window - 2 * halo; }
  int64_t count() const {
    if (size == 0 || wraps) return ceil_div(size, stride());
    return size <= window ? 1 : ceil_div(size - 2 * halo, stride());
  }
  int64_t origin(int64_t k) const {
    return wraps ? k * stride() - halo
                 : std::min(k * stride(), std::max<int64_t>(0, size - window));
  }
  // The entries whose results come from window k.
  Range own(int64_t k) const {
    const int64_t shift = wraps ? 0 : halo;
    return {k == 0 ? 0 : k * stride() + shift,
            k + 1 == count() ? size : (k + 1) * stride() + shift};
  }
};

// Many steps of a local rule on an array that doesn't fit. Each pass takes some of them: deeper
// passes move the array less often, but recompute wider halos.
struct DeepProblem {
  struct Axis {
    int64_t size;
    int64_t radius;     // of one step
    bool known = true;  // if not, the size is a guess, and the axis is always cut
  };

  std::vector<Axis> axes;
  bool wraps;
  int64_t steps;
  int64_t cell_bytes;    // as it is moved
  int64_t held_bytes;    // of all of a window's buffers, for each cell
  double cell_seconds;   // of one step
  double run_bytes = 0;  // see cost_of_a_run
};

struct Depth {
  int64_t steps;  // at most, in one pass
  Shape window;
};

// The fastest that fits the node's device, or a small one if none does.
Depth choose_depth(const Builder::Site& site, const DeepProblem& problem);

}  // namespace flowrun
