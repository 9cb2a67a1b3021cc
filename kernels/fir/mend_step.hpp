// An FFT spreads the rounding error of a block's loudest samples over all of its outputs. This
// step keeps an output only if that error is small beside the sum of |tap * x| over the output's
// own window, and sums the others directly.
//
// Finding that sum would take as long as filtering. But the output itself is a lower bound on it,
// and so are its terms for the few largest taps. One of those nearly always settles the matter.
#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// Frames of [columns, size]. The first taps - 1 places of a block overlap the block before.
struct FftBlocks {
  Stream samples;
  Stream draft;  // their circular convolution with the taps
  int length;    // of the stream that they were cut from
};

struct FftFilter {
  std::span<const double> taps;
  double largest_gain;  // at any frequency
  double tolerance;     // as a share of the sum of |tap * x|
};

// The outputs in time order, as frames of [columns].
Stream mended(Builder& graph, const FftBlocks& blocks, const FftFilter& filter);

}  // namespace flowrun
