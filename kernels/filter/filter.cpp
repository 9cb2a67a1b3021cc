#include <cmath>

#include "kernels/common/columns.hpp"
#include "kernels/common/joining.hpp"
#include "kernels/common/views.hpp"
#include "kernels/filter/median.hpp"
#include "kernels/filter/running.hpp"
#include "kernels/fir/convolve.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

// One axis of the window.
struct Side {
  int axis;
  int64_t size;
  double sigma = 0;
};

std::vector<Side> sides_of(const Node& node, size_t rank, bool is_gaussian) {
  constexpr double kDeviationsKept = 4;
  const char* key = is_gaussian ? "sigma" : "size";
  if (const std::optional<Field> other = node.args.find(is_gaussian ? "size" : "sigma"))
    other->refuse(fmt::format("this filter takes `{}` instead", key));
  if (!node.args.has(key)) throw InputError{fmt::format("this filter needs `{}`", key)};
  const std::vector<int> axes = axes_of(node.args["axes"], rank, node.in().meta);
  const Field field = node.args[key];
  const std::vector<Field> given = field.list();
  if (!field.is_scalar() && given.size() != axes.size()) {
    field.refuse(
        fmt::format("expected one number, or one for each of `axes`, which has {}", axes.size()));
  }
  std::vector<Side> sides;
  for (size_t k = 0; k < axes.size(); ++k) {
    const Field& own = given[field.is_scalar() ? 0 : k];
    const double sigma = is_gaussian ? own.number() : 0;
    if (!(sigma >= 0 && sigma <= 1e6)) own.refuse("must be from 0 to 1000000");
    const int64_t size =
        is_gaussian ? 2 * std::lround(kDeviationsKept * sigma) + 1 : own.integer(1, kMostTaps);
    if (size > 1) sides.push_back({axes[k], size, sigma});
  }
  return sides;
}

Stream around(const Node& node, const Stream& in, const Side& side) {
  return extended(node.graph, in, side.axis,
                  {side.size / 2, (side.size - 1) / 2, boundary_of(node.args)});
}

Stream blurred(const Node& node, const Stream& in, const Side& side) {
  Coefficients taps{{side.size}};
  double sum = 0;
  for (int64_t k = -side.size / 2; k <= side.size / 2; ++k)
    sum += taps.re.emplace_back(std::exp(-std::pow(static_cast<double>(k) / side.sigma, 2) / 2));
  for (double& tap : taps.re) tap /= sum;
  return convolved(node.graph, around(node, in, side), std::move(taps),
                   {.axis = side.axis, .lead = side.size - 1, .dropped = side.size - 1});
}

// `prepare` makes the values to be joined, once the edges are there.
Stream along(const Node& node, const Stream& in, const Side& side, Op op,
             const std::function<Number(const Number&)>& prepare = std::identity{}) {
  const auto run = [&](const Stream& rows, int axis) {
    const Stream whole = node.graph.materialize(around(node, rows, {axis, side.size}));
    return running(node.graph, whole.with(prepare(whole.value)), axis, side.size, op);
  };
  std::optional<Stream> tiled;
  if (side.axis == 0)
    tiled = down_columns(node.graph, in, [&](const Stream& tiles) { return run(tiles, 1); });
  return tiled ? *tiled : run(in, side.axis);
}

// Floats are first scaled down by a power of two, so that the largest of them can't overflow a sum.
Stream mean(const Node& node, const Stream& in, std::span<const Side> sides) {
  double count = 1;
  for (const Side& side : sides) count *= static_cast<double>(side.size);
  const double scale = is_inexact(in.dtype()) ? std::exp2(-std::ceil(std::log2(count))) : 1;
  const Reg type = in.value.precision;
  const auto scaled = [&](const Number& values) {
    const Expr floats = to_float(values, type).re;
    return Number::inexact(scale == 1 ? floats : floats * real(scale, type));
  };
  return by_parts(in, [&](const Stream& part) {
    Stream sums = along(node, part, sides[0], Op::add, scaled);
    for (const Side& side : sides.subspan(1)) sums = along(node, sums, side, Op::add);
    return sums.with(Number::inexact(sums.value.re / real(count * scale, type)));
  });
}

Stream median(const Node& node, Stream in, std::span<const Side> sides) {
  Shape window(in.frame.size() + 1, 1);
  for (const Side& side : sides) window[side.axis] = side.size;
  if (elements(window) > kMostTaps)
    node.args["size"].refuse(fmt::format("a median's window may have {} entries", kMostTaps));
  for (const Side& side : sides) in = around(node, in, side);
  return running_median(node.graph, in, window);
}

Stream filter(const Node& node, Stream in) {
  const std::string by = node.args["by"].text();
  const std::vector<Side> sides = sides_of(node, in.frame.size() + 1, by == "gaussian");
  node.keep_axes();
  node.result_meta.keep_quantity(node.in().meta);
  if (sides.empty() && (by == "mean" || by == "gaussian")) return in.with(to_float(in.value));
  if (by == "mean") return mean(node, in, sides);
  if (by == "gaussian") {
    for (const Side& side : sides) in = blurred(node, in, side);
    return in;
  }
  if (in.value.im)
    node.args["by"].refuse("complex numbers have no order; take abs(x) or real(x) first");
  if (by == "median") return median(node, in, sides);
  for (const Side& side : sides) in = along(node, in, side, by == "min" ? Op::min : Op::max);
  return in;
}

}  // namespace

OpSpec filter_op() {
  return {
      "filter",
      "A running statistic, as `scipy.ndimage`'s `uniform_filter`, `median_filter`, "
      "`minimum_filter`, `maximum_filter` and `gaussian_filter` give. A NaN spoils only the "
      "windows that hold it.",
      Arity::one,
      {{"by",
        Takes::choice,
        "The statistic. `mean` and `gaussian` give floats.",
        "",
        true,
        {"mean", "median", "min", "max", "gaussian"}},
       {"size", Takes::integers, "The window's size, or one for each of `axes`."},
       {"sigma", Takes::anything, "The same for `gaussian`: its standard deviation, in entries."},
       {"axes", Takes::integers, "The axes that the window spans.", "0"},
       boundary_key()},
      [](const Node& node) {
        return on_array(node.graph, node.in(), [&](const Stream& in) { return filter(node, in); });
      }};
}

}  // namespace flowrun
