#include <numeric>

#include "kernels/common/columns.hpp"
#include "kernels/common/joining.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/reduce/by_blocks.hpp"
#include "kernels/reduce/labels.hpp"
#include "kernels/reduce/statistic.hpp"

namespace flowrun {
namespace {

constexpr size_t kMostQuantiles = 64;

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
  if (by == "sum" || by == "std" || by == "mad") node.result_meta.keep_units(node.in().meta);
  if (by == "mean" || by == "median" || by == "quantile" || by == "min" || by == "max")
    node.result_meta.keep_quantity(node.in().meta);
}

// As with NumPy's `axis=None`, a null means all of them too.
std::vector<int> reduced_axes(const Node& node, size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  const bool is_all = node.args.has_null("axis") || node.args["axis"].item().text == "all";
  if (!is_all) axes = axes_of(node.args["axis"], rank, node.in().meta);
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

// Whether groups within frames are so large that they must go to axis 0, where none need be held.
bool is_better_counted(const Builder& graph, const Stream& in, int64_t values) {
  constexpr int64_t kAlwaysHeld = 1 << 16;
  return graph.lengths().known(in.length) > 0 &&
         values > std::max(kAlwaysHeld, 4 * graph.site().grain.most);
}

// The reduced axes are brought together, so the array becomes [outer, rows, columns].
Stream reduce(const Node& node, Stream in, double parameter) {
  Builder& graph = node.graph;
  const std::vector<std::string>& names = statistic_names();
  const auto which =
      static_cast<Statistic>(std::ranges::find(names, node.args["by"].text()) - names.begin());
  const std::vector<int> axes = reduced_axes(node, in.frame.size() + 1);
  const int first = axes[0];
  const int64_t every = node.args.has("every") ? node.args["every"].integer(1) : 0;
  const bool keepdims = node.args["keepdims"].flag();
  const bool labelled = node.args.has("group");
  if (labelled && every > 0) node.args["group"].refuse("labels and every don't go together");
  if (!labelled && node.args.has("groups")) node.args["groups"].refuse("goes with group");
  node.result_meta.axes = scales_after(node.in().meta, axes, every, keepdims);
  if (labelled) {
    std::vector<Scale>& scales = node.result_meta.axes;
    scales.resize(std::max<size_t>(scales.size(), first));
    scales.insert(scales.begin() + first, {.dimension = {node.args["group"].text()}});
  }
  keep_what_is_measured(node, node.args["by"].text());

  const auto apply = [&](const Stream& values, const Grouping& grouping) {
    return node.args["by"].blame([&] {
      return statistic(graph, values, which, grouping, node.args["skip_nan"].flag(), parameter);
    });
  };
  const bool may_take_stages = every == 0 && !labelled && is_exact_in_stages(which, in);
  if (may_take_stages) in = along_one_axis_first(graph, in, axes, apply);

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

  std::optional<Stream> of_tiles;
  if (may_take_stages && axes.size() == 1) of_tiles = tile_by_tile(graph, in, first, apply);
  if (!of_tiles && every == 0 && !labelled)
    of_tiles = by_blocks(graph, in, axes, needs_whole_groups(which), apply);
  if (of_tiles) {
    Stream out = reshaped(*of_tiles, frame, first > 0 ? in.length : graph.lengths().fixed(1));
    if (first == 0) out.axis = keepdims ? StreamAxis::single : StreamAxis::absent;
    return out;
  }
  const Stream rows = transposed(graph, in, order);
  if (first > 0) {
    const int64_t period = in.frame[first - 1] * inner_rows;
    if (labelled) {
      Shape reduced;
      for (const int axis : axes) reduced.push_back(in.frame[axis - 1]);
      Grouping grouping{.columns = columns, .period = period};
      add_labels_within_frames(node, rows, reduced, grouping);
      frame.insert(frame.begin() + first - 1, grouping.groups);
      return reshaped(apply(rows, grouping), frame, in.length);
    }
    if (every == 0 && needs_whole_groups(which) && is_better_counted(graph, in, period * columns)) {
      const int64_t count = graph.lengths().guess(in.length) * in.frame_size() / period / columns;
      const Stream lines = reshaped(rows, {period, columns}, graph.lengths().fixed(count));
      return reshaped(apply(moved_axis(graph, lines, 1, 0), {count * columns}), frame, in.length);
    }
    const int64_t group = every > 0 ? std::min(times(every, inner_rows), period) : period;
    return reshaped(apply(rows, {columns, group, period}), frame, in.length);
  }
  const int64_t frames = graph.lengths().known(in.length).value_or(every);
  Grouping grouping{columns, times(std::min(every, std::max<int64_t>(frames, 1)), inner_rows)};
  if (labelled) add_labels(node, rows, grouping);
  const bool takes_all = every == 0 && !labelled && !needs_whole_groups(which);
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

// `ddof` or `q`, for the statistics that have one.
std::vector<double> parameters_of(const Args& args) {
  const std::string by = args["by"].text();
  if (args.has("ddof") && by != "std" && by != "var") args["ddof"].refuse("goes with std and var");
  if (args.has("q") && by != "quantile") args["q"].refuse("goes with by: quantile");
  if (by != "quantile") return {static_cast<double>(args["ddof"].integer(0))};
  if (!args.has("q")) args["by"].refuse("a quantile needs the key 'q', such as q: 0.9");
  std::vector<double> fractions;
  for (const Field& entry : args["q"].list()) {
    fractions.push_back(entry.number());
    if (!(fractions.back() >= 0 && fractions.back() <= 1)) entry.refuse("must be from 0 to 1");
  }
  if (fractions.empty() || fractions.size() > kMostQuantiles)
    args["q"].refuse(fmt::format("give from 1 to {} numbers", kMostQuantiles));
  return fractions;
}

// As in NumPy, a list of quantiles gives the result a new first axis.
Stream lower(const Node& node) {
  Builder& graph = node.graph;
  std::vector<Stream> results;
  for (const double parameter : parameters_of(node.args)) {
    results.push_back(
        on_array(graph, node.in(), [&](const Stream& in) { return reduce(node, in, parameter); }));
  }
  if (!node.args.has("q") || node.args["q"].is_scalar()) return results[0];
  for (Stream& result : results) {
    if (result.axis == StreamAxis::present)
      node.args["q"].refuse(
          "a list needs a result with no stream axis; use a node for each, and stack");
    result = as_one_frame(graph, result);
  }
  node.result_meta.axes.emplace(node.result_meta.axes.begin());
  return as_one_frame(graph, concatenated(graph, results, 0));
}

}  // namespace

OpSpec reduce_op() {
  return {
      "reduce",
      "NumPy's function of that name along axes, over runs, or for each label.",
      Arity::one,
      {{"by", Takes::choice, "What to compute.", "", true, statistic_names()},
       {"axis", Takes::integers, "One axis, a list, or `all`.", "0"},
       {"q", Takes::anything, "The quantile, from 0 to 1. A list gives the result a new axis 0."},
       {"ddof", Takes::integer, "`std` and `var` divide by so many fewer than their values.", "0"},
       {"every", Takes::integer,
        "One result for each run of this many along the lowest of those axes; the last is from "
        "those left."},
       {"keepdims", Takes::flag, "Keeps the reduced axes, with size 1.", "false"},
       {"skip_nan", Takes::flag, "Leaves NaN out, as `np.nanmean` and the like do.", "false"},
       {"group", Takes::node,
        "The name of a node with an integer label, from 0, for each entry of those axes. In their "
        "place, the result has one entry for each label."},
       {"groups", Takes::integer,
        "The number of labels. By default, an earlier pass finds the greatest."}},
      lower};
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
