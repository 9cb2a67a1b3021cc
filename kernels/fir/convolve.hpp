#pragma once

#include "kernels/common/coefficients.hpp"

namespace flowrun {

inline constexpr int64_t kMostTaps = 1 << 24;

// With z as the input after `up - 1` zeros are put behind each entry, output t is the sum over k of
// taps[k] * z[t * decimate + lead - k]. z is zero beyond its ends.
struct Convolution {
  int axis;
  int64_t up = 1;
  int64_t decimate = 1;
  int64_t lead = 0;     // less than the number of taps
  int64_t dropped = 0;  // outputs left off the end, of at most `lead`; only if rates don't change
};

// The taps are [n] or, along axis 0, [n, *frame]. The result is of floats.
Stream convolved(Builder& graph, const Stream& in, Coefficients taps, Convolution how);

}  // namespace flowrun
