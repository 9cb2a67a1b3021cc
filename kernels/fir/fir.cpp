#include "kernels/common/views.hpp"
#include "kernels/fft/window.hpp"
#include "kernels/fir/convolve.hpp"
#include "kernels/fir/design.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

Coefficients taps_of(const Node& node, int64_t up) {
  const Field field = node.args["taps"];
  const std::optional<Field> rate = node.args.find("rate");
  if (field.item().form != Item::Form::map) {
    if (rate) rate->refuse("only taps that are designed, such as {lowpass: 300, n: 129}, use it");
    return read_coefficients(node, field);
  }
  static const std::vector<Key> kKeys = with_passband_keys({{"n", Takes::integer, "", "", true}});
  const Args design{field.item(), "taps", kKeys};
  const auto gain = static_cast<double>(up);
  const Passband band = passband_of(field, design, rate ? positive_number(*rate) * gain / 2 : 1);
  const int64_t count = design["n"].integer(1, kMostTaps);
  if (count % 2 == 0 && (design.has("highpass") || design.has("stop")))
    design["n"].refuse("must be odd, since an even number of taps stops the Nyquist frequency");
  return {{count}, windowed_taps(band, symmetric_window("hamming", count), gain)};
}

Stream fir(const Node& node, const Stream& in) {
  const int axis = axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta);
  const int64_t up = node.args["up"].integer(1, kMostTaps);
  const int64_t decimate = node.args["decimate"].integer(1);
  const Coefficients taps = taps_of(node, up);
  if (taps.shape.size() > 1 && (axis != 0 || taps.shape != concat({taps.shape[0]}, in.frame))) {
    node.args["taps"].refuse(fmt::format(
        "the shape is {}, but must be [n] or, along axis 0, [n, *frame] with frames of {}",
        shape_text(taps.shape), shape_text(in.frame)));
  }
  node.keep_axes();
  node.result_meta.set_axis(axis, node.in().meta.axis(axis).stretched(static_cast<double>(decimate),
                                                                      static_cast<double>(up)));
  // Complex taps pick a band beside the centre, which decimation then folds onto it.
  if (!taps.im.empty() && decimate > 1) node.result_meta.forget_tuning();
  const int64_t lead = node.args["centered"].flag() ? (taps.shape[0] - 1) / 2 : 0;
  return convolved(node.graph, in, taps, {axis, up, decimate, lead});
}

}  // namespace

OpSpec fir_op() {
  return {"fir",
          "`scipy.signal.lfilter(taps, 1, x, axis)[::decimate]`, after zero-stuffing by `up`.",
          Arity::one,
          {{"taps", Takes::anything,
            "A list, or a .npy or text file; a shape of `[n, *frame]` gives each channel its own. "
            "`{lowpass: 0.1, n: 129}` is `firwin(n, lowpass) * up`, and likewise with `highpass`, "
            "`band: [low, high]` or `stop`.",
            "", true},
           {"axis", Takes::integer, "The axis to filter along.", "0"},
           {"up", Takes::integer, "Puts `up - 1` zeros after each input.", "1"},
           {"decimate", Takes::integer, "Keeps one output in this many.", "1"},
           {"rate", Takes::anything,
            "The input's sample rate, in whose units a design's frequencies then are. Without it, "
            "they are fractions of the Nyquist frequency."},
           {"centered", Takes::flag,
            "Takes out the delay, as `scipy.signal.convolve(x, taps, \"same\")` does.", "false"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(), [&](const Stream& in) { return fir(node, in); });
          }};
}

}  // namespace flowrun
