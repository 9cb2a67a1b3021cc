#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// Whether a filter of so many taps, with one output for each `step` inputs, is faster by FFT.
bool suits_fft(int64_t taps, int64_t step, int64_t columns);

// A filter along axis 0 of real floats, as accurate as a direct sum. Its `length` outputs come
// `lead` frames early, and are flat.
Stream convolved_by_fft(Builder& graph, const Stream& in, std::span<const double> taps,
                        int64_t lead, int length);

}  // namespace flowrun
