#include <array>
#include <numeric>

#include "kernels/common/views.hpp"
#include "kernels/fft/fft_step.hpp"
#include "kernels/fft/window.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

using Form = Transform::Form;

constexpr int64_t kLongestTransform = int64_t{1} << 30;

int last_axis(const Stream& in) { return static_cast<int>(in.frame.size()); }

Stream scaled(const Stream& in, const Number& factor) {
  return in.with(apply_binary("*", in.value, factor));
}

Stream as_complex(const Stream& in) {
  return in.value.im ? in : in.with(Number::inexact(in.value.re, integer(0)));
}

// The functions below act on the last axis.
Stream resized(Builder& graph, const Stream& in, int64_t size) {
  if (size < in.frame.back()) return sliced(graph, in, last_axis(in), 0, 1, size);
  return padded(graph, in, last_axis(in), 0, size - in.frame.back());
}

// y[k] = x[(k + by) % n]
Stream rotated(Builder& graph, const Stream& in, int64_t by) {
  const int64_t size = in.frame.back();
  if (by % size == 0) return in;
  Access view = Access::dense(in.frame);
  view.offset = by;
  if (2 * by == size) {
    view.axes.back() = {2, -by};
    view.axes.push_back({by, 1});
    return reshaped(graph.view(in, view, in.length), in.frame, in.length);
  }
  const Stream ahead = graph.view(in, view, in.length, true);
  view.offset = by - size;
  const Stream behind = graph.view(in, view, in.length, true);
  const Expr is_ahead = coordinate(in.frame, last_axis(in)) < integer(size - by);
  return ahead.with(
      apply_function("where", std::array{Number::constant(is_ahead), ahead.value, behind.value}));
}

Stream windowed(const Node& node, const Stream& in) {
  if (!node.args.has("window")) return in;
  const int64_t size = in.frame.back();
  const Stream window =
      node.graph.table(periodic_window(node.args["window"], size), in.value.precision, {size});
  return scaled(in, along_axis(node.graph, window, in, last_axis(in)));
}

// Real transforms of odd size go through complex ones, since libraries may pair such frames up,
// and a NaN in one would then spoil the other.
Stream forward(const Node& node, Stream in, int64_t size, bool real) {
  Builder& graph = node.graph;
  in = resized(graph, windowed(node, resized(graph, in, std::min(size, in.frame.back()))), size);
  if (real && size % 2 == 0)
    return transform_last_axis(graph, in, {Form::from_real, size, in.value.precision});
  const Stream out =
      transform_last_axis(graph, as_complex(in), {Form::forward, size, in.value.precision});
  if (real) return resized(graph, out, size / 2 + 1);
  return node.args["shift"].flag() ? rotated(graph, out, size - size / 2) : out;
}

Stream inverse_to_real(Builder& graph, const Stream& spectrum, int64_t size) {
  Stream in = as_complex(resized(graph, spectrum, size / 2 + 1));
  const Expr bin = coordinate(in.frame, last_axis(in));
  const Expr is_paired = (integer(0) < bin) & (bin < integer(size - size / 2));
  in = in.with(Number::inexact(in.value.re, where(is_paired, in.value.im, integer(0))));
  if (size % 2 == 0)
    return transform_last_axis(graph, in, {Form::to_real, size, in.value.precision});
  in = resized(graph, scaled(in, Number::constant(where(is_paired, integer(2), integer(1)))), size);
  return transform_last_axis(graph, in, {Form::inverse, size, in.value.precision}).part(0);
}

Stream inverse(const Node& node, Stream in, int64_t size, bool real) {
  Builder& graph = node.graph;
  if (!real && node.args["shift"].flag()) in = rotated(graph, in, in.frame.back() / 2);
  const Stream out = real ? inverse_to_real(graph, in, size)
                          : transform_last_axis(graph, as_complex(resized(graph, in, size)),
                                                {Form::inverse, size, in.value.precision});
  return windowed(
      node, scaled(out, Number::constant(flowrun::real(1 / static_cast<double>(size), Reg::f64))));
}

// The frame's axes to transform, from 1.
std::vector<int> transformed_axes(const Node& node) {
  if (node.args.has("axis") && node.args.has("axes"))
    node.args["axes"].refuse("give 'axis' or 'axes', not both");
  const Field field = node.args[node.args.has("axes") ? "axes" : "axis"];
  const int hidden = node.in().axis == StreamAxis::absent ? 1 : 0;
  std::vector<int> axes = axes_of(field, node.in().frame.size() + 1 - hidden, node.in().meta);
  for (int& axis : axes) {
    if ((axis += hidden) == 0)
      field.refuse("fft can't run along axis 0; cut the stream into frames with reshape first");
  }
  return axes;
}

// Only a centred spectrum runs evenly through the frequencies around the one that was tuned to.
Scale transformed_scale(const Node& node, const Scale& old, int64_t size, bool real) {
  if (node.args["inverse"].flag()) {
    if (!old.is_frequency()) return {};
    const Scale bins = old.in(Scale::Unit::hertz);
    return {Scale::Unit::seconds, 0, bins.count, bins.span * static_cast<double>(size)};
  }
  if (!old.is_time()) return {};
  Scale bins{Scale::Unit::hertz, 0, old.count, old.span * static_cast<double>(size)};
  if (!node.args["shift"].flag() || real) return bins;
  const double centre =
      node.in().value.im ? node.in().meta.number("center_frequency").value_or(0) : 0;
  const int64_t below = size / 2;
  bins.start = centre - static_cast<double>(below) * bins.step();
  return bins;
}

// Whether the centre frequency is still that of the result. An inverse transform centres its result
// on the bin that it takes for zero.
bool keeps_tuning(const Node& node, const Scale& old, int64_t old_size, int64_t size) {
  if (!node.args["inverse"].flag()) return old.is_time();
  if (!old.is_frequency() || size != old_size || old.step() < 0) return false;
  const Scale bins = old.in(Scale::Unit::hertz);
  const bool is_centred = node.args["shift"].flag();
  const int64_t zero_bin = is_centred ? size / 2 : 0;
  const double zero = is_centred ? node.in().meta.number("center_frequency").value_or(0) : 0;
  return std::abs(bins.start + static_cast<double>(zero_bin) * bins.step() - zero) <
         bins.step() / 4;
}

Stream lower(const Node& node) {
  const std::vector<int> axes = transformed_axes(node);
  const bool is_inverse = node.args["inverse"].flag();
  const bool real = node.args["real"].flag();
  const Shape sizes = node.args.has("n") ? node.args["n"].integers(1) : Shape{};
  if (node.args.has("n") && sizes.size() != axes.size())
    node.args["n"].refuse("give one size for each axis");
  if (real && !is_inverse && node.in().value.im) node.args["real"].refuse("the input is complex");
  if (real && axes.size() == 1 && node.args["shift"].flag())
    node.args["shift"].refuse("a real transform has no negative frequencies to centre");

  node.keep_axes();
  Stream stream = node.in();
  if (stream.dtype() != to_float(stream.value).dtype) stream = stream.with(to_float(stream.value));
  // As in NumPy, the real transform is that of the last axis named. It comes first, or last if
  // inverse.
  for (size_t turn = 0; turn < axes.size(); ++turn) {
    const size_t k = is_inverse ? turn : axes.size() - 1 - turn;
    const bool real_here = real && k + 1 == axes.size();
    std::vector<int> swap(stream.frame.size());
    std::iota(swap.begin(), swap.end(), 1);
    std::swap(swap[axes[k] - 1], swap.back());
    stream = transposed(node.graph, stream, swap);
    const int64_t size = !sizes.empty()            ? sizes[k]
                         : real_here && is_inverse ? 2 * (stream.frame.back() - 1)
                                                   : stream.frame.back();
    if (size < 1 || size > kLongestTransform)
      throw InputError{fmt::format("a transform's size must be from 1 to 2^30, not {}", size)};
    const int axis = axes[k] - (node.in().axis == StreamAxis::absent ? 1 : 0);
    const Scale old = node.in().meta.axis(axis);
    node.result_meta.set_axis(axis, transformed_scale(node, old, size, real_here));
    if (!keeps_tuning(node, old, stream.frame.back(), size)) node.result_meta.forget_tuning();
    stream = is_inverse ? inverse(node, stream, size, real_here)
                        : forward(node, stream, size, real_here);
    stream = transposed(node.graph, stream, swap);
  }
  stream.axis = node.in().axis;
  return stream;
}

}  // namespace

OpSpec fft_op() {
  return {"fft",
          "`np.fft.fft`, `ifft`, `rfft`, `irfft` and their n-dimensional forms, within frames.",
          Arity::one,
          {{"axis", Takes::integer, "The axis to transform; not 0.", "-1"},
           {"axes", Takes::integers, "Several axes, in place of `axis`."},
           {"inverse", Takes::flag, "From frequency to time, scaled by 1/n.", "false"},
           {"real", Takes::flag, "The time side is real, and only n/2 + 1 frequencies are kept.",
            "false"},
           {"n", Takes::integers, "The transform's size; the input is cut or padded with zeros."},
           {"shift", Takes::flag, "Puts zero frequency in the centre.", "false"},
           {"window", Takes::anything,
            "Multiplies the time side, as `scipy.signal.get_window`: `hann`, `hamming`, "
            "`blackman`, `[kaiser, 8.6]` and others."}},
          lower};
}

}  // namespace flowrun
