// An analog filter's poles, taken to the unit circle by z = (1 + s) / (1 - s).
#include "kernels/iir/design.hpp"

#include <cmath>
#include <complex>
#include <numbers>

namespace flowrun {
namespace {

using std::numbers::pi;
using Complex = std::complex<double>;
using Form = Passband::Form;

Complex digital(Complex s) { return (1.0 + s) / (1.0 - s); }

class Designer {
 public:
  explicit Designer(const Passband& band)
      : form_{band.form}, low_{std::tan(pi * band.low / 2)}, high_{std::tan(pi * band.high / 2)} {}

  // The sections for a pole of the lowpass filter with a cutoff of 1, and for its conjugate.
  void add(Complex pole, std::vector<Section>& to) const {
    const bool is_real = pole.imag() == 0;
    if (form_ < Form::band) {
      const double zero = form_ == Form::lowpass ? -1 : 1;
      const Complex z = digital(form_ == Form::lowpass ? low_ * pole : low_ / pole);
      return to.push_back(is_real ? section(-zero, 0, z, 0)
                                  : section(-2 * zero, 1, z, std::conj(z)));
    }
    const double half = (high_ - low_) / 2;
    const Complex middle = form_ == Form::band ? half * pole : half / pole;
    const Complex apart = std::sqrt(middle * middle - low_ * high_);
    const Complex one = digital(middle + apart);
    const Complex other = digital(middle - apart);
    const double b1 = form_ == Form::band ? 0 : -2 * centre().real();
    const double b2 = form_ == Form::band ? -1 : 1;
    to.push_back(section(b1, b2, one, is_real ? other : std::conj(one)));
    if (!is_real) to.push_back(section(b1, b2, other, std::conj(other)));
  }

 private:
  Complex centre() const { return digital({0, std::sqrt(low_ * high_)}); }

  // It has these two poles, and a gain of 1 where the whole filter does.
  Section section(double b1, double b2, Complex one, Complex other) const {
    const double a1 = -(one + other).real();
    const double a2 = (one * other).real();
    const Complex z = form_ == Form::band ? centre() : form_ == Form::highpass ? -1 : 1;
    const double gain = std::abs((z * z + a1 * z + a2) / (z * z + b1 * z + b2));
    return {gain, gain * b1, gain * b2, a1, a2};
  }

  Form form_;
  double low_;
  double high_;
};

}  // namespace

// The sections that ring least come first.
std::vector<Section> butterworth(int order, const Passband& band) {
  const Designer designer{band};
  std::vector<Section> sections;
  for (int step = 1 - order % 2; step < order; step += 2)
    designer.add(-std::polar(1.0, pi * step / (2 * order)), sections);
  return sections;
}

Section notch(double frequency, double quality) {
  const double gain = 1 / (1 + std::tan(pi * frequency / quality / 2));
  const double middle = -2 * gain * std::cos(pi * frequency);
  return {gain, middle, gain, middle, 2 * gain - 1};
}

}  // namespace flowrun
