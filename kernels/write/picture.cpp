#include "kernels/write/picture.hpp"

#include <cmath>

#include "kernels/common/views.hpp"
#include "kernels/reduce/statistic.hpp"

namespace flowrun {
namespace {

Stream mapped(const Stream& in, const Expr& value) { return in.with(Number::inexact(value)); }

// Of the finite values in each run.
Stream of_runs(Builder& graph, Stream in, Statistic which, const plot::Table& table) {
  if (const Expr x = in.value.re; is_inexact(in.dtype()))
    in = mapped(in, where(unary(Op::fabs, x) < real(INFINITY, x->type), x, real(NAN, x->type)));
  in.value.precision = Reg::f64;
  return statistic(graph, in, which, {table.columns, table.run()}, true);
}

Stream means(Builder& graph, const Stream& in, const plot::Table& table) {
  if (in.dtype() != DType::float64) return of_runs(graph, in, Statistic::mean, table);
  // Their sum might overflow.
  const auto run = static_cast<double>(table.run());
  const Stream small =
      of_runs(graph, mapped(in, in.value.re * real(1 / run, Reg::f64)), Statistic::mean, table);
  return mapped(small, small.value.re * real(run, Reg::f64));
}

Stream extremes(Builder& graph, const Stream& in, const plot::Table& table) {
  const auto twice = [&](Statistic which) {
    const Stream found = of_runs(graph, in, which, table);
    return graph.view(found, {{{0, table.columns}, {2, 0}, {table.columns, 1}}}, found.length);
  };
  const Stream least = twice(Statistic::min);
  const Expr is_first = equal(coordinate(least.frame, 1), integer(0));
  return least.with(chosen(is_first, least.value, twice(Statistic::max).value));
}

}  // namespace

Stream rows_to_draw(Builder& graph, const Stream& in, const plot::Table& table) {
  if (table.run() == 1) return in;
  const Stream rows = reshaped(in, {table.columns}, graph.lengths().fixed(table.rows));
  return table.is_lines() ? extremes(graph, rows, table) : means(graph, rows, table);
}

}  // namespace flowrun
