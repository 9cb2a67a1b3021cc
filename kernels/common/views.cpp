#include "kernels/common/views.hpp"

#include <array>
#include <utility>

namespace flowrun {
namespace {

Access only_along(const Shape& frame, int axis) {
  Access view = Access::dense(frame);
  for (int k = 0; k < std::ssize(view.axes); ++k) view.axes[k].stride = k == axis ? 1 : 0;
  return view;
}

}  // namespace

Stream reshaped(const Stream& in, Shape frame, int length) {
  return {in.value, std::move(frame), length, StreamAxis::present, {}, in.backing, in.fused};
}

Stream truncated(const Stream& in, Shape frame, int length) {
  return reshaped(in.with(in.value), std::move(frame), length);
}

Stream transposed(Builder& graph, const Stream& in, const std::vector<int>& order) {
  const Access dense = Access::dense(in.frame);
  Access view = dense;
  for (size_t k = 0; k < order.size(); ++k) view.axes[k + 1] = dense.axes[order[k]];
  if (view.simplified() == Access{}) return reshaped(in, view.frame(), in.length);
  return graph.view(in, view, in.length);
}

Stream sliced(Builder& graph, const Stream& in, int axis, int64_t first, int64_t step,
              int64_t count) {
  Access view = Access::dense(in.frame);
  view.offset = first * view.axes[axis].stride;
  view.axes[axis] = {count, count == 1 ? 0 : step * view.axes[axis].stride};
  return graph.view(in, view, in.length);
}

Stream padded(Builder& graph, const Stream& in, int axis, int64_t before, int64_t after) {
  if (before == 0 && after == 0) return in;
  Access view = Access::dense(in.frame);
  view.offset = -times(before, view.axes[axis].stride);
  if (axis == 0) {
    const int length = graph.lengths().derived(in.length, [=](Extent frames) {
      return Extent{frames.count + before + (frames.final ? after : 0), frames.final};
    });
    return graph.view(in, view, length, true);
  }
  const int64_t size = std::exchange(view.axes[axis].size, before + view.axes[axis].size + after);
  const Expr at = coordinate(view.frame(), axis);
  return masked(graph.view(in, view, in.length, true),
                (integer(before) <= at) & (at < integer(before + size)));
}

Expr coordinate(const Shape& frame, int axis) { return index(only_along(frame, axis)); }

Stream as_sums_of(Stream sums, const Number& terms, int64_t count) {
  if (sums.dtype() != DType::int64) return sums;
  Resolution& range = sums.value.resolution.emplace(terms.known_resolution());
  range.low = std::clamp(static_cast<double>(count) * range.low, -0x1p63, 0.0);
  range.high = std::clamp(static_cast<double>(count) * range.high, 0.0, 0x1p63);
  return sums;
}

Number chosen(const Expr& test, const Number& yes, const Number& no) {
  const bool meets_floats = is_inexact(yes.dtype) || is_inexact(no.dtype);
  const auto unrounded = [&](Number choice) {
    if (meets_floats && !is_exact_in(choice, Reg::f32)) choice.precision = Reg::f64;
    return choice;
  };
  Number out;
  if (yes.dtype != no.dtype || yes.weak || no.weak) {
    out = apply_function(
        "where", std::array{Number::data(DType::boolean, test), unrounded(yes), unrounded(no)});
  } else {
    out = yes.with_parts(where(test, yes.re, no.re), yes.im ? where(test, yes.im, no.im) : yes.im);
    out.precision = common_precision(yes, no);
  }
  const Resolution a = yes.known_resolution();
  const Resolution b = no.known_resolution();
  out.resolution = a.levels() > b.levels() ? a : b;
  if (!is_inexact(out.dtype)) {
    out.resolution = {std::min(a.low, b.low), std::max(a.high, b.high), std::min(a.step, b.step),
                      a.samples ? a.samples : b.samples};
  }
  return out;
}

Stream masked(const Stream& in, const Expr& test) {
  const auto mask = [&](const Expr& part) {
    return part ? where(test, part, cast(integer(0), part->type)) : part;
  };
  return in.with(in.value.with_parts(mask(in.value.re), mask(in.value.im)));
}

Stream complex_table(Builder& graph, std::span<const std::complex<double>> numbers, Reg type) {
  const Stream pairs =
      graph.table({reinterpret_cast<const double*>(numbers.data()), 2 * numbers.size()}, type,
                  {std::ssize(numbers), 2});
  const Stream re = sliced(graph, pairs, 2, 0, 1, 1);
  return re.with(Number::inexact(re.value.re, sliced(graph, pairs, 2, 1, 1, 1).value.re));
}

Number along_axis(Builder& graph, const Stream& table, const Stream& like, int axis) {
  return graph.view(table, only_along(like.frame, axis), like.length).value;
}

Stream by_parts(const Stream& in, const std::function<Stream(const Stream&)>& operation) {
  if (!in.value.im) return operation(in);
  const Stream re = operation(in.part(0));
  const Stream im = operation(in.part(1));
  return re.with(Number::inexact(re.value.re, im.value.re));
}

Stream by_polar_parts(const Stream& in, const std::function<Stream(const Stream&)>& multiply,
                      const std::function<Stream(const Stream&)>& add) {
  const Number wide = to_float(in.value, Reg::f64);
  const Stream sizes = multiply(in.with(apply_function("abs", std::array{wide})));
  const Expr angle = add(in.with(apply_function("angle", std::array{wide}))).value.re;
  const Expr size = sizes.value.re;
  return sizes.with(
      to_float(Number::inexact(size * unary(Op::cos, angle), size * unary(Op::sin, angle)),
               in.value.precision));
}

Stream as_stream(Builder& graph, const Stream& in) {
  if (in.axis == StreamAxis::present) return in;
  if (in.axis == StreamAxis::single || in.frame.empty()) return reshaped(in, in.frame, in.length);
  return reshaped(in, {in.frame.begin() + 1, in.frame.end()}, graph.lengths().fixed(in.frame[0]));
}

Stream as_one_frame(Builder& graph, const Stream& in) {
  if (in.axis == StreamAxis::absent) return in;
  Stream out =
      reshaped(in, concat({graph.lengths().guess(in.length)}, in.frame), graph.lengths().fixed(1));
  out.axis = StreamAxis::absent;
  return out;
}

Stream on_array(Builder& graph, const Stream& in,
                const std::function<Stream(const Stream&)>& operation) {
  if (in.axis == StreamAxis::present) return operation(in);
  Stream out = operation(as_stream(graph, in));
  const std::optional<int64_t> frames = graph.lengths().known(out.length);
  if (out.axis == StreamAxis::absent || frames.value_or(0) == 0) return out;
  if (in.axis == StreamAxis::absent) return as_one_frame(graph, out);
  if (frames == 1) out.axis = StreamAxis::single;
  return out;
}

int axis_of(const Field& field, size_t rank, const Metadata& meta) {
  const std::string word = field.text();
  std::vector<std::string> names;
  for (size_t axis = 0; axis < rank; ++axis) {
    const std::string name = meta.axis(axis).dimension.name;
    if (name.empty()) continue;
    // A number is a number, even where an axis is named so.
    if (name == word && word.find_first_not_of("-0123456789") != std::string::npos)
      return static_cast<int>(axis);
    names.push_back(name);
  }
  const auto is_in_a_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (std::isalpha(static_cast<unsigned char>(word[0])) != 0 &&
      std::ranges::all_of(word, is_in_a_name)) {
    field.refuse(fmt::format(
        "there is no axis named '{}'{}", word,
        names.empty() ? "; this array's axes have only numbers" : suggest(word, names)));
  }
  const int64_t axis = field.integer();
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    field.refuse(fmt::format("there is no axis {} in an array with {} ax{}s", axis, rank,
                             rank == 1 ? 'i' : 'e'));
  }
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

std::vector<int> axes_of(const Field& field, size_t rank, const Metadata& meta) {
  std::vector<int> axes;
  for (const Field& entry : field.list()) {
    const int axis = axis_of(entry, rank, meta);
    if (std::ranges::count(axes, axis) > 0) entry.refuse(fmt::format("axis {} is repeated", axis));
    axes.push_back(axis);
  }
  if (axes.empty()) field.refuse("name at least one axis");
  return axes;
}

Key tail_key() {
  return {"tail",
          Key::Takes::choice,
          "What to do with an end that doesn't fill a frame. `pad` adds zeros.",
          "error",
          false,
          {"error", "drop", "pad"}};
}

Tail tail_of(const Args& args) {
  const std::string tail = args["tail"].text();
  return tail == "drop" ? Tail::drop : tail == "pad" ? Tail::pad : Tail::error;
}

bool ends_with(const Shape& shape, const Shape& end) {
  return shape.size() >= end.size() && std::equal(end.rbegin(), end.rend(), shape.rbegin());
}

bool keeps_channels(const Shape& old, const Shape& frame) {
  return elements(old) == 1 || elements(old) == elements(frame) || ends_with(frame, old) ||
         (!frame.empty() && ends_with(old, frame));
}

Stream regrouped(Builder& graph, const Stream& in, const Shape& frame, Tail tail) {
  const int64_t old_size = in.frame_size();
  const int64_t size = elements(frame);
  if (old_size == size) return reshaped(in, frame, in.length);
  const int length = graph.lengths().derived(in.length, [=](Extent frames) {
    const int64_t count = frames.count * old_size;
    const int64_t left = frames.final ? count % size : 0;
    if (left != 0 && tail == Tail::error) {
      throw InputError{
          fmt::format("{} elements don't make whole frames of {}, since {} are left over; set tail "
                      "to drop or pad",
                      count, shape_text(frame), left)};
    }
    return Extent{count / size + (left != 0 && tail == Tail::pad ? 1 : 0), frames.final};
  });
  const std::optional<int64_t> frames = graph.lengths().known(in.length);
  if (tail == Tail::error || old_size % size == 0 || (frames && *frames * old_size % size == 0)) {
    return reshaped(in, frame, length);
  }
  return tail == Tail::drop ? truncated(in, frame, length)
                            : graph.view(in, Access::dense(frame), length, true);
}

}  // namespace flowrun
