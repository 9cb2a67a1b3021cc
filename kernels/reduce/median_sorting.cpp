// Each line is sorted by value and then by label. A label's values are then a run, whose ends are
// found by bisection.
#include <bit>

#include "kernels/common/views.hpp"
#include "kernels/reduce/labels.hpp"
#include "kernels/reduce/median_parts.hpp"
#include "kernels/sort/rows.hpp"

namespace flowrun {
namespace {

// How many of each line's sorted keys are below each of its `limits`.
Stream count_below(Builder& graph, const Stream& keys, const Stream& limits) {
  const int64_t size = keys.frame[0];
  Expr count = integer(0);
  for (auto step = static_cast<int64_t>(std::bit_floor<u64>(size)); step > 0; step /= 2) {
    const Expr more = count + integer(step);
    const Stream last = limits.with(Number::data(DType::int64, more - integer(1)));
    const Expr is_below = at_places(graph, keys, last).value.re < limits.value.re;
    count = where((more <= integer(size)) & is_below, more, count);
  }
  return graph.materialize(limits.with(Number::data(DType::int64, count)));
}

}  // namespace

Stream middles_by_sorting(Builder& graph, const Stream& in, const Grouping& grouping,
                          Quantile quantile) {
  const auto& [columns, group, period, labels, groups, is_held, all_columns] = grouping;
  if (period > 1 << 30) throw InputError{"a median by labels takes at most 2^30 values in a frame"};
  const int periods = graph.lengths().scaled(in.length, in.frame_size() / columns, period);
  const int count = graph.lengths().scaled(periods, columns);
  const auto as_lines = [&](const Stream& rows) {
    const Stream turned = transposed(graph, reshaped(rows, {period, columns}, periods), {2, 1});
    return graph.materialize(reshaped(turned, {period}, count));
  };
  // A label has one key for its numbers and the next for its NaN. Those below 0 are left out.
  const Expr key = label_of_each(graph, grouping) * integer(2) + is_nan(in.value.re);
  const Stream keys = as_lines(in.with(Number::data(DType::int32, key)));
  const Stream values = as_lines(in);
  const Stream by_value = places_in_rows(graph, values, false);
  const Stream order = graph.materialize(
      at_places(graph, by_value, places_in_rows(graph, at_places(graph, keys, by_value), false)));

  const Shape all_keys{2 * groups + 1};
  const Stream starts =
      count_below(graph, graph.materialize(at_places(graph, keys, order)),
                  {Number::data(DType::int64, coordinate(all_keys, 1)), all_keys, count});
  const auto start = [&](int64_t k) {
    return graph.view(starts, {{{0, all_keys[0]}, {groups, 2}, {3, 0}}, k}, count).value.re;
  };
  const Expr numbers = start(1) - start(0);
  const Expr place = cast(numbers - integer(1), Reg::f64) * real(quantile.fraction, Reg::f64);
  const Expr which = coordinate({groups, 3}, 2);
  const Expr rank =
      where(equal(which, integer(0)), unary(Op::floor, place), unary(Op::ceil, place));
  const Stream ranks{
      Number::data(DType::int64, start(0) + cast(rank, Reg::i64, Bounds{-1, period})),
      {groups, 3},
      count};
  Stream middles = at_places(graph, values, at_places(graph, order, ranks));
  Expr has_none = equal(numbers, integer(0));
  if (!quantile.skips_nan) has_none = has_none | (start(1) < start(2));
  middles.value.re = where(equal(which, integer(2)), has_none, middles.value.re);
  const Stream out = transposed(graph, reshaped(middles, {columns, groups, 3}, periods), {2, 1, 3});
  return graph.materialize(reshaped(out, {groups * columns, 3}, periods));
}

}  // namespace flowrun
