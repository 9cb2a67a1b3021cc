#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/reduce/fold.hpp"

namespace flowrun {
namespace {

const std::vector<std::string> kFoldNames{"sum", "mean", "min", "max"};  // in the order of Fold

// From the type that was accumulated in to the one that users get.
Number result_of(const Number& folded, const Number& in, Fold kind) {
  if (is_inexact(in.dtype) || kind == Fold::mean) return to_float(folded, in.precision);
  if (kind == Fold::sum) return folded;
  return in.with_parts(cast(folded.re, register_of(in.dtype)), {});
}

Stream fold_numbers(Builder& graph, const Stream& in, Fold kind, Grouping grouping) {
  return by_parts(in, [&](const Stream& part) {
    const Stream folded = fold(graph, part, kind, grouping);
    return folded.with(result_of(folded.value, part.value, kind));
  });
}

// A group of channels lies at its middle, and a stretch of time where it starts.
std::vector<Scale> scales_after(const Metadata& meta, const std::vector<int>& reduced,
                                int64_t every, bool keepdims) {
  std::vector<Scale> scales;
  for (int axis = 0; axis < std::ssize(meta.axes); ++axis) {
    Scale scale = meta.axes[axis];
    if (every > 0 && axis == reduced[0]) {
      if (scale.is_frequency()) scale.start += static_cast<double>(every - 1) / 2 * scale.step();
      scales.push_back(scale.stretched(static_cast<double>(every)));
    } else if (std::ranges::count(reduced, axis) == 0) {
      scales.push_back(scale);
    } else if (keepdims) {
      scales.emplace_back();
    }
  }
  return scales;
}

// The reduced axes are brought together, so the array becomes [outer, rows, columns].
Stream reduce(const Node& node, const Stream& in) {
  Builder& graph = node.graph;
  const auto kind =
      static_cast<Fold>(std::ranges::find(kFoldNames, node.args["by"].text()) - kFoldNames.begin());
  if (in.value.im && kind >= Fold::min)
    node.args["by"].refuse("complex numbers have no order; take abs(x) first");
  std::vector<int> axes = axes_of(node.args["axis"], in.frame.size() + 1);
  std::ranges::sort(axes);
  const int first = axes[0];
  const int64_t every = node.args.has("every") ? node.args["every"].integer(1) : 0;
  const bool keepdims = node.args["keepdims"].flag();
  node.result_meta.axes = scales_after(node.in().meta, axes, every, keepdims);

  std::vector<int> order;
  std::vector<int> after;
  Shape frame;
  int64_t columns = 1;
  int64_t inner_rows = 1;  // for each entry of the first reduced axis
  for (int axis = 1; axis <= std::ssize(in.frame); ++axis) {
    const int64_t size = in.frame[axis - 1];
    const bool reduced = std::ranges::count(axes, axis) > 0;
    (reduced || axis < first ? order : after).push_back(axis);
    if (axis > first) (reduced ? inner_rows : columns) *= size;
    if (!reduced || keepdims || (every > 0 && axis == first)) {
      frame.push_back(!reduced ? size : every > 0 && axis == first ? ceil_div(size, every) : 1);
    }
  }
  order.insert(order.end(), after.begin(), after.end());
  const Stream rows = transposed(graph, in, order);

  if (first > 0) {
    const int64_t period = in.frame[first - 1] * inner_rows;
    const int64_t group = every > 0 ? std::min(times(every, inner_rows), period) : period;
    return reshaped(fold_numbers(graph, rows, kind, {columns, group, period}), frame, in.length);
  }
  const Stream folded = fold_numbers(graph, rows, kind, {columns, times(every, inner_rows)});
  Stream out = reshaped(folded, frame, folded.length);
  if (every == 0) out.axis = keepdims ? StreamAxis::single : StreamAxis::absent;
  return out;
}

}  // namespace

OpSpec reduce_op() {
  return {"reduce",
          "Sums, averages or takes extremes along axes.",
          Arity::one,
          {{"by", Takes::choice, "What to compute.", "", true, kFoldNames},
           {"axis", Takes::integers, "One axis or a list.", "0"},
           {"every", Takes::integer,
            "One result for each run of this many along the first of those axes; the last is from "
            "those left."},
           {"keepdims", Takes::flag, "Keeps the reduced axes, with size 1.", "false"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return reduce(node, in); });
          }};
}

OpSpec stats_op() {
  return {"stats",
          "One record over all elements: `count`, `nan_count` and, ignoring NaN, `min`, `max`, "
          "`mean` and `std`.",
          Arity::one,
          {},
          [](const Node& node) {
            if (node.in().value.im)
              throw InputError{"complex numbers have no order; take abs(x) or real(x) first"};
            return fold_all(node.graph, node.in(), Fold::stats);
          }};
}

}  // namespace flowrun
