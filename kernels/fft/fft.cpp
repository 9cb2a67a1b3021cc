#include <array>
#include <numeric>

#include "kernels/common/joining.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fft/fft_step.hpp"
#include "kernels/fft/long_transform.hpp"
#include "kernels/fft/window.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/known_length.hpp"
#include "kernels/permute/permute.hpp"

namespace flowrun {
namespace {

using Form = Transform::Form;

constexpr int64_t kLongestInAFrame = int64_t{1} << 30;
constexpr int64_t kLongestWindow = 1 << 24;  // on axis 0, since the plan holds it

Stream scaled(const Stream& in, const Number& factor) {
  return in.with(apply_binary("*", in.value, factor));
}

Stream as_complex(const Stream& in) {
  return in.value.im ? in : in.with(Number::inexact(in.value.re, integer(0)));
}

// One node's transform along the last axis of a frame or, if it is long, along axis 0.
class AxisTransform {
 public:
  AxisTransform(const Node& node, int axis, int64_t size, bool real)
      : node_{node}, graph_{node.graph}, axis_{axis}, size_{size}, real_{real} {}

  Stream operator()(const Stream& in) const {
    return node_.args["inverse"].flag() ? inverse(in) : forward(in);
  }

 private:
  int64_t size_of(const Stream& in) const {
    return axis_ > 0 ? in.frame.back() : graph_.lengths().guess(in.length);
  }

  // Real transforms of odd size go through complex ones, since libraries may pair such frames up,
  // and a NaN in one would then spoil the other.
  bool has_real_form() const { return real_ && axis_ > 0 && size_ % 2 == 0; }

  Stream transformed(const Stream& in, Form form) const {
    if (axis_ == 0) return transform_axis_0(graph_, in, form == Form::inverse);
    return transform_last_axis(graph_, in, {form, size_, in.value.precision});
  }

  Stream resized(const Stream& in, int64_t size) const {
    if (size >= size_of(in)) return padded(graph_, in, axis_, 0, size - size_of(in));
    return axis_ > 0 ? sliced(graph_, in, axis_, 0, 1, size)
                     : truncated(in, in.frame, graph_.lengths().fixed(size));
  }

  // y[k] = x[(k + by) % n]
  Stream rotated(const Stream& in, int64_t by) const {
    const int64_t size = size_of(in);
    if (by % size == 0) return in;
    Access view = Access::dense(in.frame);
    view.offset = by * view.axes[axis_].stride;
    if (axis_ == 0) {
      const Stream end = graph_.view(in, view, graph_.lengths().fixed(size - by));
      return concatenated(graph_, std::array{end, resized(in, by)}, 0);
    }
    if (2 * by == size) {
      view.axes.back() = {2, -by};
      view.axes.push_back({by, 1});
      return reshaped(graph_.view(in, view, in.length), in.frame, in.length);
    }
    const Stream ahead = graph_.view(in, view, in.length, true);
    view.offset = by - size;
    const Stream behind = graph_.view(in, view, in.length, true);
    const Expr is_ahead = coordinate(in.frame, axis_) < integer(size - by);
    return ahead.with(
        apply_function("where", std::array{Number::constant(is_ahead), ahead.value, behind.value}));
  }

  Stream windowed(const Stream& in) const {
    if (!node_.args.has("window")) return in;
    const int64_t size = size_of(in);
    if (axis_ == 0) {
      if (size > kLongestWindow)
        node_.args["window"].refuse("may have at most 2^24 points; multiply with expr");
      graph_.reserve_host(bytes_of(dtype_of(in.value.precision), size));
    }
    const Stream window =
        graph_.table(periodic_window(node_.args["window"], size), in.value.precision, {size});
    return scaled(in, along_axis(graph_, window, in, axis_));
  }

  Stream forward(Stream in) const {
    in = resized(windowed(resized(in, std::min(size_, size_of(in)))), size_);
    if (has_real_form()) return transformed(in, Form::from_real);
    const Stream out = transformed(as_complex(in), Form::forward);
    if (real_) return resized(out, size_ / 2 + 1);
    return node_.args["shift"].flag() ? rotated(out, size_ - size_ / 2) : out;
  }

  Stream inverse_to_real(const Stream& spectrum) const {
    Stream in = as_complex(resized(spectrum, size_ / 2 + 1));
    const Expr bin = coordinate(in.frame, axis_);
    const Expr is_paired = (integer(0) < bin) & (bin < integer(size_ - size_ / 2));
    in = in.with(Number::inexact(in.value.re, where(is_paired, in.value.im, integer(0))));
    if (has_real_form()) return transformed(in, Form::to_real);
    in = resized(scaled(in, Number::constant(where(is_paired, integer(2), integer(1)))), size_);
    return transformed(in, Form::inverse).part(0);
  }

  Stream inverse(Stream in) const {
    if (!real_ && node_.args["shift"].flag()) in = rotated(in, size_of(in) / 2);
    const Stream out =
        real_ ? inverse_to_real(in) : transformed(as_complex(resized(in, size_)), Form::inverse);
    return windowed(scaled(out, Number::constant(real(1 / static_cast<double>(size_), Reg::f64))));
  }

  const Node& node_;
  Builder& graph_;
  int axis_;
  int64_t size_;
  bool real_;
};

Stream within_frames(const Node& node, const Stream& in, int axis, int64_t size, bool real) {
  if (size > kLongestInAFrame)
    throw InputError{fmt::format("a transform's size must be from 1 to 2^30, not {}", size)};
  std::vector<int> swap(in.frame.size());
  std::iota(swap.begin(), swap.end(), 1);
  const AxisTransform transform{node, swap.back(), size, real};
  std::swap(swap[axis - 1], swap.back());
  return transposed(node.graph, transform(transposed(node.graph, in, swap)), swap);
}

Stream along_axis_0(const Node& node, const Stream& in, int64_t size, bool real) {
  Builder& graph = node.graph;
  if (!is_short_transform(graph, std::max(size, graph.lengths().guess(in.length))))
    return AxisTransform{node, 0, size, real}(in);
  const Stream lines = permuted(graph, reshaped(in, {in.frame_size()}, in.length), {1, 0});
  const Stream out = permuted(graph, within_frames(node, lines, 1, size, real), {1, 0});
  return reshaped(out, in.frame, out.length);
}

// Counted as a stream's are, even if it has no such axis.
std::vector<int> transformed_axes(const Node& node) {
  if (node.args.has("axis") && node.args.has("axes"))
    node.args["axes"].refuse("give 'axis' or 'axes', not both");
  const Field field = node.args[node.args.has("axes") ? "axes" : "axis"];
  const int hidden = node.in().axis == StreamAxis::absent ? 1 : 0;
  std::vector<int> axes = axes_of(field, node.in().frame.size() + 1 - hidden, node.in().meta);
  for (int& axis : axes) axis += hidden;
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
  Stream stream = std::ranges::count(axes, 0) > 0 ? with_known_length(node) : node.in();
  if (stream.dtype() != to_float(stream.value).dtype) stream = stream.with(to_float(stream.value));
  // As in NumPy, the real transform is that of the last axis named. It comes first, or last if
  // inverse.
  for (size_t turn = 0; turn < axes.size(); ++turn) {
    const size_t k = is_inverse ? turn : axes.size() - 1 - turn;
    const bool real_here = real && k + 1 == axes.size();
    const int64_t old_size =
        axes[k] > 0 ? stream.frame[axes[k] - 1] : node.graph.lengths().guess(stream.length);
    const int64_t size = !sizes.empty()            ? sizes[k]
                         : real_here && is_inverse ? 2 * (old_size - 1)
                                                   : old_size;
    if (size < 1 || old_size < 1)
      throw InputError{
          fmt::format("a transform's size must be at least 1, not {}", std::min(size, old_size))};
    const int axis = axes[k] - (node.in().axis == StreamAxis::absent ? 1 : 0);
    const Scale old = node.in().meta.axis(axis);
    node.result_meta.set_axis(axis, transformed_scale(node, old, size, real_here));
    if (!keeps_tuning(node, old, old_size, size)) node.result_meta.forget_tuning();
    stream = axes[k] > 0 ? within_frames(node, stream, axes[k], size, real_here)
                         : along_axis_0(node, stream, size, real_here);
  }
  const bool has_grown = node.graph.lengths().known(stream.length) != 1;
  stream.axis = has_grown ? StreamAxis::present : node.in().axis;
  return stream;
}

}  // namespace

OpSpec fft_op() {
  return {"fft",
          "`np.fft.fft`, `ifft`, `rfft`, `irfft` and their n-dimensional forms.",
          Arity::one,
          {{"axis", Takes::integer, "The axis to transform. Axis 0 may be of any length.", "-1"},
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
