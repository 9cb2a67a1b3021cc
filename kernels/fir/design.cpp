#include "kernels/fir/design.hpp"

#include <cmath>
#include <numbers>

namespace flowrun {

std::vector<double> windowed_taps(const Passband& band, std::vector<double> window, double gain) {
  using Form = Passband::Form;
  using std::numbers::pi;
  const bool is_inverse = band.form == Form::highpass || band.form == Form::stop;
  const double from = band.form < Form::band ? 0 : band.low;
  const double passed = band.form == Form::highpass ? 1
                        : band.form == Form::band   ? (band.low + band.high) / 2
                                                    : 0;
  double response = 0;
  double time = -static_cast<double>(window.size() - 1) / 2;
  for (double& tap : window) {
    const auto below = [&](double edge) {
      return time == 0 ? edge : std::sin(pi * edge * time) / (pi * time);
    };
    const double between = below(band.high) - below(from);
    tap *= is_inverse ? (time == 0 ? 1 : 0) - between : between;
    response += tap * std::cos(pi * passed * time++);
  }
  for (double& tap : window) tap = tap / response * gain;
  return window;
}

}  // namespace flowrun
