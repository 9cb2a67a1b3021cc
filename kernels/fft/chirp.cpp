// Bluestein's algorithm: between two products with a chirp, a transform of any size is a
// convolution, which takes two of a convenient size. In single precision, FFTW's own ways for large
// primes take twice as long.
#include "kernels/fft/chirp.hpp"

#include <bit>
#include <complex>
#include <numbers>

#include "kernels/common/views.hpp"
#include "kernels/fft/fft_step.hpp"

namespace flowrun {
namespace {

using Form = Transform::Form;

// A power of two, or three or five times one.
int64_t convenient_size(int64_t least) {
  const auto with = [&](int64_t factor) {
    return factor * static_cast<int64_t>(std::bit_ceil<u64>(ceil_div(least, factor)));
  };
  return std::min({with(1), with(3), with(5)});
}

Stream times_table(Builder& graph, const Stream& in,
                   std::span<const std::complex<double>> numbers) {
  const Stream table = complex_table(graph, numbers, in.value.precision);
  const int last = static_cast<int>(in.frame.size());
  return in.with(apply_binary("*", in.value, along_axis(graph, table, in, last)));
}

}  // namespace

bool suits_chirps(const Transform& transform) {
  constexpr int64_t kLargestQuickPrime = 31;
  constexpr int64_t kLargestSize = 1 << 15;  // since the tables are made whenever a job is planned
  return (transform.form == Form::forward || transform.form == Form::inverse) &&
         !transform.has_no_prime_above(kLargestQuickPrime) && transform.size <= kLargestSize &&
         transform.precision == Reg::f32;
}

Chirp::Chirp(int64_t size, bool inverse) : factors(size), spectrum(convenient_size(2 * size - 1)) {
  const int64_t wide = std::ssize(spectrum);
  const double turn = (inverse ? std::numbers::pi : -std::numbers::pi) / static_cast<double>(size);
  std::vector<std::complex<double>> taps(wide);
  for (int64_t k = 0; k < size; ++k) {
    factors[k] = std::polar(1.0, turn * static_cast<double>(Int128{k} * k % (2 * size)));
    taps[k] = taps[(wide - k) % wide] = std::conj(factors[k]) / static_cast<double>(wide);
  }
  plan_cpu_fft({Form::forward, wide, Reg::f64}, 1)(reinterpret_cast<u8*>(taps.data()),
                                                   reinterpret_cast<u8*>(spectrum.data()));
}

Stream by_chirps(Builder& graph, const Stream& in, const Transform& transform) {
  const int64_t size = transform.size;
  const auto [chirp, spectrum] = Chirp{size, transform.form == Form::inverse};
  const int64_t wide = std::ssize(spectrum);
  const int last = static_cast<int>(in.frame.size());
  Stream out = graph.materialize(times_table(graph, in, chirp));
  out = transform_last_axis(graph, padded(graph, out, last, 0, wide - size),
                            {Form::forward, wide, transform.precision});
  out = transform_last_axis(graph, times_table(graph, out, spectrum),
                            {Form::inverse, wide, transform.precision});
  return times_table(graph, sliced(graph, out, last, 0, 1, size), chirp);
}

}  // namespace flowrun
