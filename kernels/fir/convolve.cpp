#include "kernels/fir/convolve.hpp"

#include <cmath>

#include "kernels/common/columns.hpp"
#include "kernels/common/lags.hpp"
#include "kernels/fir/by_fft.hpp"
#include "kernels/fir/fir_step.hpp"

namespace flowrun {
namespace {

// Real taps, in rows of one or of one for each channel.
struct Filter : Convolution {
  std::span<const double> taps;
  int64_t count;

  int64_t channels() const { return std::ssize(taps) / count; }
};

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
  const int64_t columns = elements_after(in.frame, axis);
  StreamType type{in.dtype(), in.frame, in.length};
  if (axis == 0) {
    type.length = graph.lengths().scaled(shortened(graph, in.length, filter.dropped), filter.up,
                                         filter.decimate);
  }
  if (axis == 0 && filter.channels() == 1 &&
      suits_fft(filter.count, filter.up * std::min(filter.decimate, kMostTaps), columns)) {
    const Stream stuffed = zero_stuffed(graph, in, filter.up);
    const Stream out = convolved_by_fft(graph, stuffed, filter.taps, filter.lead,
                                        shortened(graph, stuffed.length, filter.dropped));
    if (filter.decimate == 1) return reshaped(out, in.frame, out.length);
    const Access kept{{{0, filter.decimate * columns}, {columns, 1}}};
    return reshaped(graph.view(out, kept, type.length), in.frame, type.length);
  }

  FirShape shape{filter.count, columns, filter.up, filter.decimate};
  const int64_t ahead = filter.lead / filter.up;
  const Stream rows =
      graph.materialize(padded(graph, in, axis, shape.span() - 1 - ahead, ahead - filter.dropped));
  if (axis > 0) {
    shape.in_rows = rows.frame[axis - 1];
    shape.out_rows = type.frame[axis - 1] =
        ceil_div(times(in.frame[axis - 1] - filter.dropped, filter.up), filter.decimate);
  }
  if (filter.channels() > 1) shape.weight_row = round_up(128, shape.columns);
  const Stream weights = weights_of(graph, filter, shape, in.value.re->type);
  return graph.step(make_fir_step(graph, shape, rows, weights), type);
}

Stream filtered_by_parts(Builder& graph, Stream in, const Coefficients& taps,
                         const Convolution& how) {
  if (in.dtype() != to_float(in.value).dtype) in = in.with(to_float(in.value));
  const auto apply = [&](const std::vector<double>& part_of_taps) {
    const Filter filter{how, part_of_taps, taps.shape[0]};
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

// A step can lead only by whole inputs, so zero taps come first to make up the rest.
void lead_by_whole_inputs(Coefficients& taps, Convolution& how) {
  const int64_t more = round_up(how.lead, how.up) - how.lead;
  const int64_t values = more * (std::ssize(taps.re) / taps.shape[0]);
  taps.re.insert(taps.re.begin(), values, 0);
  if (!taps.im.empty()) taps.im.insert(taps.im.begin(), values, 0);
  taps.shape[0] += more;
  how.lead += more;
}

}  // namespace

Stream convolved(Builder& graph, const Stream& in, Coefficients taps, Convolution how) {
  lead_by_whole_inputs(taps, how);
  std::optional<Stream> tiled;
  if (how.axis == 0 && taps.shape.size() == 1) {
    Convolution within = how;
    within.axis = 1;
    tiled = down_columns(graph, in, [&](const Stream& tiles) {
      return filtered_by_parts(graph, tiles, taps, within);
    });
  }
  Stream out = tiled ? *tiled : filtered_by_parts(graph, in, taps, how);
  out.value.resolution = scaled_by_taps(in.value.known_resolution(), taps, how.up);
  return out;
}

}  // namespace flowrun
