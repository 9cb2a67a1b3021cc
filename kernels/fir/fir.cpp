#include <cmath>

#include "kernels/common/coefficients.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fft/window.hpp"
#include "kernels/fir/by_fft.hpp"
#include "kernels/fir/fir_step.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

constexpr int64_t kMostTaps = 1 << 24;

// Real taps, in rows of one or of one for each channel.
struct Filter {
  std::span<const double> taps;
  int64_t count;
  int axis;
  int64_t up;
  int64_t decimate;

  int64_t channels() const { return std::ssize(taps) / count; }
};

Coefficients taps_of(const Node& node, int64_t up) {
  const Field field = node.args["taps"];
  if (field.item().form != Item::Form::map) return read_coefficients(node, field);
  static const std::vector<Key> kDesignKeys{{"lowpass", Takes::anything, "", "", true},
                                            {"n", Takes::integer, "", "", true}};
  const Args design{field.item(), "taps", kDesignKeys};
  const double cutoff = design["lowpass"].number();
  if (!(cutoff > 0 && cutoff < 1))
    design["lowpass"].refuse("must lie between 0 and 1, which is the Nyquist frequency");
  std::vector<double> taps = lowpass_taps(design["n"].integer(1, kMostTaps), cutoff);
  for (double& tap : taps) tap *= static_cast<double>(up);
  return {{std::ssize(taps)}, taps};
}

Stream zero_stuffed(Builder& graph, const Stream& in, int64_t up) {
  if (up == 1) return in;
  Access view = Access::dense(in.frame);
  view.axes.insert(view.axes.begin() + 1, {up, 0});
  const Stream spread =
      masked(graph.view(in, view, in.length), equal(coordinate(view.frame(), 1), integer(0)));
  return reshaped(spread, in.frame, graph.lengths().scaled(in.length, up));
}

// The step wants each phase's taps reversed, and narrow rows of them repeated to fill vectors.
Stream weights_of(Builder& graph, const Filter& filter, const FirShape& shape, Reg type) {
  const int64_t row = std::max<int64_t>(shape.weight_row, 1);
  std::vector<double> weights;
  for (int64_t phase = 0; phase < std::min(filter.up, filter.count); ++phase) {
    for (int64_t k = phase + (shape.span() - 1) * filter.up; k >= 0; k -= filter.up) {
      for (int64_t column = 0; column < row; ++column) {
        const int64_t tap = k * filter.channels() + column % filter.channels();
        weights.push_back(k < filter.count ? filter.taps[tap] : 0);
      }
    }
  }
  return graph.table(weights, type, {std::ssize(weights)});
}

Stream filtered(Builder& graph, const Stream& in, const Filter& filter) {
  const int axis = filter.axis;
  const int64_t columns = elements(std::span{in.frame}.subspan(axis));
  if (axis == 0 && filter.channels() == 1 &&
      suits_fft(filter.count, filter.up * std::min(filter.decimate, kMostTaps), columns)) {
    const Stream out =
        convolved_by_fft(graph, zero_stuffed(graph, in, filter.up), filter.taps, filter.decimate);
    return reshaped(out, in.frame, out.length);
  }

  FirShape shape{filter.count, columns, filter.up, filter.decimate};
  const Stream rows = graph.materialize(padded(graph, in, axis, shape.span() - 1, 0));
  StreamType type{in.dtype(), in.frame, in.length};
  if (axis == 0) {
    type.length = graph.lengths().scaled(in.length, filter.up, filter.decimate);
  } else {
    shape.in_rows = rows.frame[axis - 1];
    shape.out_rows = type.frame[axis - 1] =
        ceil_div(times(in.frame[axis - 1], filter.up), filter.decimate);
  }
  if (filter.channels() > 1) shape.weight_row = round_up(128, shape.columns);
  const Stream weights = weights_of(graph, filter, shape, in.value.re->type);
  return graph.step(make_fir_step(graph, shape, rows, weights), type);
}

Stream convolved(Builder& graph, Stream in, const Coefficients& taps, Filter filter) {
  if (in.dtype() != to_float(in.value).dtype) in = in.with(to_float(in.value));
  const auto apply = [&](const std::vector<double>& part_of_taps) {
    filter.taps = part_of_taps;
    return by_parts(in, [&](const Stream& part) { return filtered(graph, part, filter); });
  };
  Stream out = apply(taps.re);
  if (taps.im.empty()) return out;
  const Number turned = apply(taps.im).value;
  return out.with(
      apply_binary("+", out.value,
                   Number::inexact(turned.im ? -turned.im : real(0, turned.precision), turned.re)));
}

Resolution scaled_by_taps(Resolution in, const Coefficients& taps, int64_t up) {
  double sum = 0;
  for (size_t k = 0; k < taps.re.size(); ++k)
    sum += std::hypot(taps.re[k], taps.im.empty() ? 0 : taps.im[k]);
  const int64_t filters = std::ssize(taps.re) / taps.shape[0];
  const double gain = sum / static_cast<double>(up * filters);
  return gain > 0 ? Resolution{-gain * in.size(), gain * in.size(), gain * in.step, in.samples}
                  : in;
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
  const auto along = [&](int which, const Stream& array) {
    return convolved(node.graph, array, taps, {{}, taps.shape[0], which, up, decimate});
  };
  std::optional<Stream> tiled;
  if (axis == 0 && taps.shape.size() == 1)
    tiled = down_columns(node.graph, in, [&](const Stream& tiles) { return along(1, tiles); });
  Stream out = tiled ? *tiled : along(axis, in);
  out.value.resolution = scaled_by_taps(in.value.known_resolution(), taps, up);
  return out;
}

}  // namespace

OpSpec fir_op() {
  return {"fir",
          "`scipy.signal.lfilter(taps, 1, x, axis)[::decimate]`, after zero-stuffing by `up`.",
          Arity::one,
          {{"taps", Takes::anything,
            "A list, a .npy or text file, or `{lowpass: 0.1, n: 129}` for `firwin(n, lowpass) * "
            "up`. A shape of `[n, *frame]` gives each channel its own.",
            "", true},
           {"axis", Takes::integer, "The axis to filter along.", "0"},
           {"up", Takes::integer, "Puts `up - 1` zeros after each input.", "1"},
           {"decimate", Takes::integer, "Keeps one output in this many.", "1"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(), [&](const Stream& in) { return fir(node, in); });
          }};
}

}  // namespace flowrun
