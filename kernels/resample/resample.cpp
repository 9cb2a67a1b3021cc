#include <numeric>

#include "kernels/common/views.hpp"
#include "kernels/fft/window.hpp"
#include "kernels/fir/convolve.hpp"
#include "kernels/fir/design.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

// SciPy's filter: so many zero crossings on each side, under a Kaiser window.
constexpr int64_t kCrossings = 10;
constexpr double kBeta = 5;
constexpr int64_t kLargestFactor = 1 << 19;

Stream resample(const Node& node, const Stream& in) {
  const int axis = axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta);
  int64_t up = node.args["up"].integer(1);
  int64_t down = node.args["down"].integer(1);
  const int64_t common = std::gcd(up, down);
  up /= common;
  down /= common;
  const int64_t factor = std::max(up, down);
  if (factor > kLargestFactor) {
    throw InputError{
        fmt::format("in its lowest terms the ratio is {}/{}, but each may be at most {}", up, down,
                    kLargestFactor)};
  }
  node.keep_axes();
  node.result_meta.keep_quantity(node.in().meta);
  node.result_meta.set_axis(axis, node.in().meta.axis(axis).stretched(static_cast<double>(down),
                                                                      static_cast<double>(up)));
  if (factor == 1) return in.with(to_float(in.value));
  const int64_t half = kCrossings * factor;
  const Passband band{Passband::Form::lowpass, 1 / static_cast<double>(factor)};
  const std::vector<double> window = symmetric_window("kaiser", 2 * half + 1, kBeta);
  return convolved(node.graph, in,
                   {{std::ssize(window)}, windowed_taps(band, window, static_cast<double>(up))},
                   {axis, up, down, half});
}

}  // namespace

OpSpec resample_op() {
  return {"resample",
          "`scipy.signal.resample_poly(x, up, down, axis)`: another sample rate, with no delay.",
          Arity::one,
          {{"up", Takes::integer, "Multiplies the rate, as 16000 might.", "1"},
           {"down", Takes::integer, "Divides it, as 44100 might.", "1"},
           {"axis", Takes::integer, "The axis to resample.", "0"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return resample(node, in); });
          }};
}

}  // namespace flowrun
