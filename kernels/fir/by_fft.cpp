// Overlap-save. Blocks lie at fixed places in the stream, so chunks don't change the result.
#include "kernels/fir/by_fft.hpp"

#include <bit>

#include "kernels/common/views.hpp"
#include "kernels/fft/fft_step.hpp"
#include "kernels/fir/mend_step.hpp"

namespace flowrun {
namespace {

int64_t block_size(int64_t taps) {
  return static_cast<int64_t>(std::bit_ceil<u64>(std::max<int64_t>(4 * taps, 2048)));
}

std::vector<std::complex<double>> spectrum_of(std::span<const double> taps, int64_t size) {
  const Transform transform{Transform::Form::from_real, size, Reg::f64};
  std::vector<double> padded_taps(size);
  std::vector<std::complex<double>> spectrum(transform.out_count());
  std::ranges::copy(taps, padded_taps.begin());
  plan_cpu_fft(transform, 1)(reinterpret_cast<u8*>(padded_taps.data()),
                             reinterpret_cast<u8*>(spectrum.data()));
  return spectrum;
}

}  // namespace

bool suits_fft(int64_t taps, int64_t step, int64_t columns) {
  constexpr int64_t kTapsWorthAnFft = 128;
  constexpr int64_t kLargestBlock = 1 << 24;
  return taps / step > kTapsWorthAnFft &&
         (columns == 1 || block_size(taps) * columns <= kLargestBlock);
}

Stream convolved_by_fft(Builder& graph, const Stream& in, std::span<const double> taps,
                        int64_t lead, int length) {
  // Beyond this, summing a quiet passage directly would cost far more than wider transforms do.
  constexpr int64_t kMostTapsInFloat32 = 8192;
  const int64_t count = std::ssize(taps);
  const Reg result_type = in.value.re->type;
  const Reg type = count > kMostTapsInFloat32 ? Reg::f64 : result_type;
  const int64_t columns = in.frame_size();
  const int64_t size = block_size(count);
  const int64_t hop = size - count + 1;
  const int blocks = graph.lengths().scaled(length, 1, hop);

  std::vector<std::complex<double>> spectrum = spectrum_of(taps, size);
  double largest_gain = 0;
  for (std::complex<double>& gain : spectrum) {
    largest_gain = std::max(largest_gain, std::abs(gain));
    gain /= static_cast<double>(size);  // the inverse transform doesn't
  }

  Stream samples = graph.view(
      in, {{{0, hop * columns}, {columns, 1}, {size, columns}}, (lead + 1 - count) * columns},
      blocks, true);
  samples = graph.materialize(samples.with(to_float(samples.value, type)));
  Stream draft = transform_last_axis(graph, samples, {Transform::Form::from_real, size, type});
  const Number gains = along_axis(graph, complex_table(graph, spectrum, type), draft, 2);
  draft = transform_last_axis(graph, draft.with(apply_binary("*", draft.value, gains)),
                              {Transform::Form::to_real, size, type});

  const double tolerance = result_type == Reg::f32 ? 1e-5 : 1e-13;
  Stream out = mended(graph, {samples, draft, length}, {taps, largest_gain, tolerance});
  return type == result_type ? out : out.with(to_float(out.value, result_type));
}

}  // namespace flowrun
