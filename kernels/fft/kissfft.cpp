// Transforms on a machine without FFTW. All are complex and in float64, since KissFFT rounds its
// angles to the type that it is given.
#include <kissfft/kissfft.hh>

#include "kernels/fft/chirp.hpp"

namespace flowrun {
namespace {

using Form = Transform::Form;
using Complex = std::complex<double>;
using Samples = std::vector<Complex>;

// For a prime factor above 5, KissFFT takes quadratic time and can't be shared among threads.
class AnySize {
 public:
  explicit AnySize(const Transform& transform)
      : inverse_{transform.form == Form::inverse || transform.form == Form::to_real},
        chirp_{transform.has_no_prime_above(5) ? std::nullopt
                                               : std::optional{Chirp{transform.size, inverse_}}},
        room_{chirp_ ? chirp_->spectrum.size() : static_cast<size_t>(transform.size)},
        fft_{room_, inverse_ && !chirp_} {}

  size_t room() const { return room_; }

  // Both have that room. The result replaces `samples`.
  void operator()(Samples& samples, Samples& spare) const {
    if (room_ == 1) return;
    if (!chirp_) {
      fft_.transform(samples.data(), spare.data());
      return samples.swap(spare);
    }
    const auto& [factors, spectrum] = *chirp_;
    for (size_t k = 0; k < room_; ++k)
      samples[k] = k < factors.size() ? samples[k] * factors[k] : 0;
    fft_.transform(samples.data(), spare.data());
    // Between two conjugations, a forward transform is an inverse one.
    for (size_t k = 0; k < room_; ++k) spare[k] = std::conj(spare[k] * spectrum[k]);
    fft_.transform(spare.data(), samples.data());
    for (size_t k = 0; k < factors.size(); ++k) samples[k] = std::conj(samples[k]) * factors[k];
  }

 private:
  bool inverse_;
  std::optional<Chirp> chirp_;
  size_t room_;
  kissfft<double> fft_;
};

template <class Real>
void load(const Transform& transform, const Real* from, Samples& samples) {
  if (transform.form == Form::from_real)
    return static_cast<void>(std::copy_n(from, transform.size, samples.begin()));
  for (int64_t k = 0; k < transform.in_count(); ++k) samples[k] = {from[2 * k], from[2 * k + 1]};
  if (transform.form != Form::to_real) return;
  // The imaginary parts that a real signal can't have are ignored, even if they are NaN.
  samples[0].imag(0);
  if (transform.size % 2 == 0) samples[transform.size / 2].imag(0);
  for (int64_t k = transform.in_count(); k < transform.size; ++k)
    samples[k] = std::conj(samples[transform.size - k]);
}

template <class Real>
void store(const Transform& transform, Samples& samples, Real* to) {
  if (transform.form == Form::from_real) {
    samples[0].imag(0);
    if (transform.size % 2 == 0) samples[transform.size / 2].imag(0);
  }
  for (const Complex& sample : std::span{samples}.first(transform.out_count())) {
    *to++ = static_cast<Real>(sample.real());
    if (transform.form != Form::to_real) *to++ = static_cast<Real>(sample.imag());
  }
}

template <class Real>
CpuFft plan(const Transform& transform, int64_t batch) {
  return [=, fft = std::make_shared<const AnySize>(transform)](const u8* in, u8* out) {
    Samples samples(fft->room());
    Samples spare(fft->room());
    for (int64_t k = 0; k < batch; ++k) {
      load(transform, reinterpret_cast<const Real*>(in + k * transform.in_bytes()), samples);
      (*fft)(samples, spare);
      store(transform, samples, reinterpret_cast<Real*>(out + k * transform.out_bytes()));
    }
  };
}

}  // namespace

CpuFft plan_kissfft(const Transform& transform, int64_t batch) {
  return transform.precision == Reg::f32 ? plan<float>(transform, batch)
                                         : plan<double>(transform, batch);
}

}  // namespace flowrun
