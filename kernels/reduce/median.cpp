// A group that fits is held whole. A stack of large frames is read in tiles of columns that do, or
// transposed if those would be too narrow. Few long columns, labelled rows and streams of unknown
// length are counted in a few passes.
#include "kernels/reduce/median.hpp"

#include <bit>

#include "embedded/median.hpp"
#include "embedded/monoids.hpp"
#include "embedded/order.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/common/lookup.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fold/fold_parts.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/reduce/labels.hpp"
#include "kernels/reduce/median_parts.hpp"

namespace flowrun {
namespace {

class MiddlesStep final : public Step {
 public:
  MiddlesStep(Builder& graph, const Stream& in, const monoid::Pieces& pieces, Quantile quantile)
      : call_{in.dtype(), pieces, quantile} {
    if (pieces.piece_rows > INT32_MAX)
      throw InputError{"a median of runs takes at most 2^31 values"};
    granule = 2 * pieces.columns;
    measured = in.length;
    inputs = {graph.input(
        in, Reach::blocks(granule * pieces.per_period(), times(pieces.period, pieces.columns)))};
    const int bits = info(in.dtype()).bits;
    hints.cost = static_cast<double>(pieces.piece_rows) * (3 + bits * bits / 48.0);
  }

  int64_t workspace(int64_t, Place place) const override {
    return place == Place::cpu ? middles_workspace(call_) : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) { middles_on_cpu(call_, launch); };
  }

  std::string cuda_source() const override {
    return embedded::monoids + order_source(call_.dtype) + pieces_source(call_.pieces) +
           fmt::format("constexpr int kTeam = {};\nconstexpr bool kSkipsNan = {};\n", team(),
                       call_.quantile.skips_nan) +
           embedded::median;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    const std::array fraction{std::bit_cast<u64>(call_.quantile.fraction)};
    return [this, middles = module.function("middles", fraction)](const Launch& launch) {
      middles(launch, (launch.out.end - launch.out.begin) / 2 * (team() > 0 ? team() : 256));
    };
  }

 private:
  int team() const {
    const int64_t rows = call_.pieces.piece_rows;
    return rows >= 8192 ? 0 : rows >= (call_.pieces.columns < 32 ? 64 : 1024) ? 32 : 1;
  }

  MiddlesCall call_;
};

monoid::Pieces runs_of(const Stream& in, const Grouping& grouping) {
  const int64_t group = grouping.group;
  return {grouping.columns, in.frame_size() / grouping.columns,
          grouping.period % group != 0 ? grouping.period : group, group, group};
}

Stream middles_of(Builder& graph, const Stream& in, const Grouping& grouping, Quantile quantile) {
  if (grouping.labels && grouping.period > 0)
    return middles_by_sorting(graph, in, grouping, quantile);
  if (grouping.group == 0) return middles_by_counting(graph, in, grouping, quantile);
  const monoid::Pieces pieces = runs_of(in, grouping);
  return graph.step(
      std::make_shared<MiddlesStep>(graph, in, pieces, quantile),
      {in.dtype(), {grouping.columns, 2}, count_pieces(graph.lengths(), in.length, pieces)});
}

using Reducer = std::function<Stream(const Stream&, const Grouping&)>;

// Gives `reduce` groups that can be held, unless the stream is better counted.
Stream in_held_groups(Builder& graph, const Stream& stream, const Grouping& grouping,
                      const Reducer& reduce) {
  const bool is_half = is_inexact(stream.dtype()) && info(stream.dtype()).bits == 16;
  const Stream in = is_half ? stream.with(to_float(stream.value)) : stream;
  const int64_t columns = grouping.columns;
  const int64_t rows = graph.lengths().known(in.length).value_or(0) * in.frame_size() / columns;
  if (grouping.group > 0 || rows == 0 || grouping.labels) return reduce(in, grouping);
  constexpr int64_t kAmpleRunBytes = 64 * KiB;
  const int64_t width = tile_width(graph, in.dtype(), rows, columns, kAmpleRunBytes);
  if (width == 0 && (counts_quickly(graph, in, columns) || rows > graph.site().grain.most))
    return reduce(in, grouping);
  if (width == columns) return reduce(in, {columns, rows});
  Stream groups =
      width > 0 ? in_tiles(graph, in, {rows, columns, width})
                : permuted(graph, reshaped(in, {columns}, graph.lengths().fixed(rows)), {1, 0});
  groups.value.take_kind_of(in.value);
  return truncated(reduce(groups, {std::max<int64_t>(width, 1), rows}), {columns},
                   graph.lengths().fixed(1));
}

// `between` makes the result of the two middles, in float64.
Stream from_middles(Builder& graph, const Stream& in, const Grouping& grouping, Quantile quantile,
                    const std::function<Expr(const Expr&, const Expr&)>& between) {
  const Stream middles = middles_of(graph, in, grouping, quantile);
  const auto entry = [&](int64_t k) {
    const Access view{{{0, middles.frame[1]}}, k};
    const int length = graph.lengths().scaled(middles.length, middles.frame[0]);
    return graph.view(middles, view, length).value.re;
  };
  const Expr low = cast(entry(0), Reg::f64);
  const Expr high = cast(entry(1), Reg::f64);
  Expr middle = where(equal(low, high), low, between(low, high));
  if (middles.frame[1] == 3) middle = where(cast(entry(2), Reg::b8), real(NAN, Reg::f64), middle);
  return {Number::inexact(cast(middle, in.value.precision)), {middles.frame[0]}, middles.length};
}

Stream median_of(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan) {
  return from_middles(graph, in, grouping, {0.5, skip_nan}, [](const Expr& low, const Expr& high) {
    const Expr half = real(0.5, Reg::f64);
    return low * half + high * half;
  });
}

// How many values each result is of.
Expr numbers_in(Builder& graph, const Stream& in, Grouping grouping, bool skip_nan) {
  const bool skips = skip_nan && is_inexact(in.dtype());
  const std::optional<int64_t> frames = graph.lengths().known(in.length);
  const int64_t rows = grouping.period > 0
                           ? grouping.period
                           : frames.value_or(0) * in.frame_size() / grouping.columns;
  const int64_t group = grouping.group > 0 ? grouping.group : rows;
  if (!skips && !grouping.labels && rows > 0 && rows % group == 0) return integer(group);
  grouping.is_held = grouping.group > 0;
  const Expr counts = skips ? ~is_nan(in.value.re) : truth(true);
  return fold(graph, in.with(Number::data(DType::boolean, counts)), Fold::sum, grouping).value.re;
}

// By NumPy's formula, where that is finite.
Expr interpolated(const Expr& low, const Expr& high, const Expr& share) {
  const Expr gap = high - low;
  const Expr rest = integer(1) - share;
  return where(gap < real(INFINITY, Reg::f64),
               where(share < real(0.5, Reg::f64), low + gap * share, high - gap * rest),
               low * rest + high * share);
}

// Each group's result, at each of the group's elements.
Number spread_over(Builder& graph, const Stream& results, const Stream& in,
                   const Grouping& grouping) {
  const int64_t columns = grouping.columns;
  const auto by_entry = [&](const Expr& entry, int64_t period, int64_t entries) {
    const int64_t span = entries * columns;
    const Access first = period > 0 ? Access{{{0, span}, {period * columns, 0}}} : Access{{{0, 0}}};
    return looked_up(graph, results, first, span,
                     entry * integer(columns) + coordinate({columns}, 1));
  };
  if (grouping.labels)
    return by_entry(label_of_each(graph, grouping), grouping.period, grouping.groups);
  const Stream held = graph.materialize(results);
  if (grouping.group == 0) return graph.view(held, {{{0, 0}, {columns, 1}}}, in.length).value;
  const monoid::Pieces runs = runs_of(in, grouping);
  if (runs.per_period() == 1)
    return graph.view(held, {{{0, columns}, {runs.period, 0}, {columns, 1}}}, in.length).value;
  const Expr row = coordinate({runs.period, columns}, 1);
  return by_entry(binary(Op::floor_div, row, integer(runs.piece_rows)), runs.period,
                  runs.per_period());
}

}  // namespace

std::string order_source(DType dtype) {
  return visit_order(dtype, []<class Word>(Order<Word> order) {
    return embedded::order +
           fmt::format("using Word = u{};\nconstexpr Order<Word> kOrder{{{{{}UL, {}UL}}}};\n",
                       order.kBits, order.coding.flip, order.coding.infinity);
  });
}

Stream median(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan) {
  return in_held_groups(graph, in, grouping, [&](const Stream& values, const Grouping& groups) {
    return median_of(graph, values, groups, skip_nan);
  });
}

Stream quantile(Builder& graph, const Stream& in, const Grouping& grouping, double fraction,
                bool skip_nan) {
  return in_held_groups(graph, in, grouping, [&](const Stream& values, const Grouping& groups) {
    const Expr last = cast(numbers_in(graph, values, groups, skip_nan), Reg::f64) - integer(1);
    const Expr place = last * real(fraction, Reg::f64);
    return from_middles(graph, values, groups, {fraction, skip_nan},
                        [&](const Expr& low, const Expr& high) {
                          return interpolated(low, high, place - unary(Op::floor, place));
                        });
  });
}

Stream median_deviation(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan) {
  return in_held_groups(graph, in, grouping, [&](const Stream& given, const Grouping& groups) {
    const Stream values = graph.materialize(given);
    const Number centre =
        spread_over(graph, median_of(graph, values, groups, skip_nan), values, groups);
    const Expr distance = unary(Op::fabs, to_float(values.value).re - centre.re);
    return median_of(graph, values.with(Number::inexact(distance)), groups, skip_nan);
  });
}

}  // namespace flowrun
