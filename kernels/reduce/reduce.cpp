#include <numeric>

#include "kernels/common/columns.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/reduce/by_blocks.hpp"
#include "kernels/reduce/labels.hpp"
#include "kernels/reduce/statistic.hpp"

namespace flowrun {
namespace {

// A group of channels lies at its middle, and a stretch of time where it starts.
std::vector<Scale> scales_after(const Metadata& meta, const std::vector<int>& reduced,
                                int64_t every, bool keepdims) {
  std::vector<Scale> scales;
  for (int axis = 0; axis < std::ssize(meta.axes); ++axis) {
    Scale scale = meta.axes[axis];
    if (every > 0 && axis == reduced[0]) {
      if (scale.is_frequency()) scale.start += static_cast<double>(every - 1) / 2 * scale.step();
      scales.push_back(scale.stretched(static_cast<double>(every)));
      scales.back().dimension = scale.dimension.coarsened(every);
    } else if (std::ranges::count(reduced, axis) == 0) {
      scales.push_back(scale);
    } else if (keepdims) {
      scales.push_back({.dimension = {scale.dimension.name}});
    }
  }
  return scales;
}

void keep_what_is_measured(const Node& node, const std::string& by) {
  if (by == "sum" || by == "std") node.result_meta.keep_units(node.in().meta);
  if (by == "mean" || by == "median" || by == "min" || by == "max")
    node.result_meta.keep_quantity(node.in().meta);
}

// As with NumPy's `axis=None`, a null means all of them.
std::vector<int> reduced_axes(const Node& node, size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (!node.args.has_null("axis")) axes = axes_of(node.args["axis"], rank, node.in().meta);
  std::ranges::sort(axes);
  return axes;
}

// Whether reducing some results again gives the very same as reducing all their values at once.
bool is_exact_in_stages(Statistic which, const Stream& in) {
  if (which == Statistic::any || which == Statistic::all) return true;
  if (is_inexact(in.dtype())) return false;
  return which == Statistic::min || which == Statistic::max ||
         (which == Statistic::sum &&
          in.value.re->bounds.within({-(Int128{1} << 32), Int128{1} << 32}));
}

// The reduced axes are brought together, so the array becomes [outer, rows, columns].
Stream reduce(const Node& node, Stream in) {
  Builder& graph = node.graph;
  const std::vector<std::string>& names = statistic_names();
  const auto which =
      static_cast<Statistic>(std::ranges::find(names, node.args["by"].text()) - names.begin());
  const std::vector<int> axes = reduced_axes(node, in.frame.size() + 1);
  const int first = axes[0];
  const int64_t every = node.args.has("every") ? node.args["every"].integer(1) : 0;
  const bool keepdims = node.args["keepdims"].flag();
  const bool labelled = node.args.has("group");
  if (labelled && (first > 0 || every > 0))
    node.args["group"].refuse(
        "labels sort whole streams, so axis must include 0 and every be unset");
  if (!labelled && node.args.has("groups")) node.args["groups"].refuse("goes with group");
  node.result_meta.axes = scales_after(node.in().meta, axes, every, keepdims);
  if (labelled && !keepdims) node.result_meta.axes.emplace(node.result_meta.axes.begin());
  if (labelled) node.result_meta.set_axis(0, {.dimension = {node.args["group"].text()}});
  keep_what_is_measured(node, node.args["by"].text());

  const auto apply = [&](const Stream& values, const Grouping& grouping) {
    return node.args["by"].blame(
        [&] { return statistic(graph, values, which, grouping, node.args["skip_nan"].flag()); });
  };
  if (every == 0 && !labelled && is_exact_in_stages(which, in))
    in = along_one_axis_first(graph, in, axes, apply);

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

  if (std::optional<Stream> out =
          every == 0 && !labelled ? by_blocks(graph, in, axes, which == Statistic::median, apply)
                                  : std::nullopt) {
    out = reshaped(*out, frame, first > 0 ? in.length : graph.lengths().fixed(1));
    if (first == 0) out->axis = keepdims ? StreamAxis::single : StreamAxis::absent;
    return *out;
  }
  const Stream rows = transposed(graph, in, order);
  if (first > 0) {
    const int64_t period = in.frame[first - 1] * inner_rows;
    const int64_t group = every > 0 ? std::min(times(every, inner_rows), period) : period;
    return reshaped(apply(rows, {columns, group, period}), frame, in.length);
  }
  const int64_t frames = graph.lengths().known(in.length).value_or(every);
  Grouping grouping{columns, times(std::min(every, std::max<int64_t>(frames, 1)), inner_rows)};
  if (labelled) add_labels(node, rows, grouping);
  const bool takes_all = every == 0 && !labelled && which != Statistic::median;
  const std::optional<ColumnTiles> tiles =
      takes_all ? tiles_for(graph, rows, columns) : std::nullopt;
  const Stream folded =
      tiles ? truncated(apply(in_tiles(graph, rows, *tiles),
                              {.columns = tiles->width, .group = tiles->rows, .is_held = true}),
                        {columns}, graph.lengths().fixed(1))
            : apply(rows, grouping);
  Stream out = reshaped(folded, labelled ? concat({grouping.groups}, frame) : frame, folded.length);
  if (every == 0) out.axis = keepdims && !labelled ? StreamAxis::single : StreamAxis::absent;
  return out;
}

}  // namespace

OpSpec reduce_op() {
  return {"reduce",
          "NumPy's function of that name along axes, over runs, or for each label.",
          Arity::one,
          {{"by", Takes::choice, "What to compute.", "", true, statistic_names()},
           {"axis", Takes::integers, "One axis, a list, or `null` for all.", "0"},
           {"every", Takes::integer,
            "One result for each run of this many along the lowest of those axes; the last is from "
            "those left."},
           {"keepdims", Takes::flag, "Keeps the reduced axes, with size 1.", "false"},
           {"skip_nan", Takes::flag, "Leaves NaN out, as `np.nanmean` and the like do.", "false"},
           {"group", Takes::node,
            "The name of a node with an integer label, from 0, for each frame. Axis 0 of the "
            "result then has one entry for each label."},
           {"groups", Takes::integer,
            "The number of labels. By default, an earlier pass finds the greatest."}},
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
            return summary(node.graph, node.in());
          }};
}

}  // namespace flowrun
