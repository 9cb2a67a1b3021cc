#pragma once

#include <complex>

#include "kernels/fft/transform.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// What the samples are multiplied by, before and after they are convolved with the taps that have
// this spectrum. Its size has no prime factor above 5.
struct Chirp {
  Chirp(int64_t size, bool inverse);

  std::vector<std::complex<double>> factors;
  std::vector<std::complex<double>> spectrum;
};

// Whether `by_chirps` is the faster way for a complex transform on the CPU.
bool suits_chirps(const Transform& transform);

// Like `transform_last_axis`.
Stream by_chirps(Builder& graph, const Stream& in, const Transform& transform);

}  // namespace flowrun
