// Each statistic is a fold or two, between expressions.
#include "kernels/reduce/statistic.hpp"

#include <cmath>

#include "kernels/common/columns.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fold/monoids.hpp"
#include "kernels/reduce/median.hpp"

namespace flowrun {
namespace {

class Reduction {
 public:
  Reduction(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan)
      : graph_{graph},
        in_{in},
        grouping_{grouping},
        is_float_{is_inexact(in.dtype())},
        skips_{skip_nan && is_float_},
        is_nan_{in.value.im ? is_nan(in.value.re) | is_nan(in.value.im) : is_nan(in.value.re)} {}

  Stream sum() const {
    const Stream sums = folded(nan_as(0), Fold::sum);
    if (is_float_) return in_precision(sums);
    const std::optional<int64_t> frames = graph_.lengths().known(in_.length);
    const int64_t rows = frames ? *frames * in_.frame_size() / grouping_.columns : kMaxElements;
    return as_sums_of(sums, in_.value, grouping_.group > 0 ? grouping_.group : rows);
  }

  Stream product() const {
    const auto multiply = [&](const Stream& factors) {
      const Stream products = fold(graph_, factors, Fold::prod, grouping_);
      return is_float_ ? word_of(products, 0, sizeof(monoid::FloatProduct) / 8) : products;
    };
    const auto add = [&](const Stream& terms) { return folded(terms, Fold::sum); };
    if (in_.value.im) return by_polar_parts(nan_as(1, 0), multiply, add);
    return is_float_ ? in_precision(multiply(nan_as(1))) : multiply(in_);
  }

  Stream count_numbers() const {
    Stream counts = count(is_float_ ? ~is_nan_ : truth(true));
    counts.value.resolution = {0, kMaxElements, 1};
    return counts;
  }

  Stream mean() const {
    // Counting once for each label, not for each column too, halves what the host must merge.
    if (!skips_ && !(is_float_ && has_labels_for_all_rows()))
      return in_precision(folded(in_, Fold::mean));
    const Stream sums = folded(nan_as(0), Fold::sum);
    return in_precision(sums.with(apply_binary("/", sums.value, numbers().value)));
  }

  Stream extreme(Fold kind) const {
    const Stream found = folded(nan_as(kind == Fold::min ? INFINITY : -INFINITY), kind);
    if (is_float_) {
      const bool may_be_empty = skips_ || grouping_.labels;
      return in_precision(may_be_empty ? unless_empty(found, real(NAN, Reg::f64)) : found);
    }
    Expr value = found.value.re;
    if (const Bounds limits = bounds_of(in_.dtype()); grouping_.labels) {
      value = kind == Fold::min ? binary(Op::min, value, integer(limits.high))
                                : binary(Op::max, value, integer(limits.low));
    }
    Number result = in_.value.with_parts(cast(value, register_of(in_.dtype())), {});
    if (grouping_.labels) result.resolution.reset();
    return found.with(result);
  }

  Stream spread(bool root, double ddof) const {
    Stream out;
    Expr variance;
    for (int part = 0; part < (in_.value.im ? 2 : 1); ++part) {
      const Stream values = in_.value.im ? nan_as(NAN).part(part) : in_;
      const Stream spreads = fold(graph_, values, Fold::variance, grouping_);
      const auto entry = [&](int64_t k) { return word_of(spreads, k, sizeof(monoid::Spread) / 8); };
      out = entry(2);
      Expr own = out.value.re;
      if (ddof != 0) {
        const Expr numbers = entry(1).value.re;
        const Expr freedom = numbers - real(ddof, Reg::f64);
        // np.var divides by zero, where np.nanvar gives NaN.
        own = where(integer(0) < freedom, own * numbers / freedom,
                    skips_ ? real(NAN, Reg::f64) : own / integer(0));
      }
      if (!skips_) own = where(integer(0) < entry(0).value.re, real(NAN, Reg::f64), own);
      variance = variance ? variance + own : own;
    }
    return in_precision(out.with(Number::inexact(root ? unary(Op::sqrt, variance) : variance)));
  }

  // The fold finds the row of the greatest value, so for the least the order is turned round.
  Stream position(bool of_least) const {
    Stream values = nan_as(of_least ? INFINITY : -INFINITY);
    if (const Expr x = values.value.re; of_least && is_float_) {
      values = values.with(Number::inexact(-x));
    } else if (of_least) {
      const DType dtype = in_.dtype() == DType::uint64 ? DType::uint64 : DType::int64;
      const Expr wide = dtype == DType::uint64 ? cast(x, Reg::u64) : x;
      values = values.with(Number::data(dtype, binary(Op::bit_xor, wide, integer(-1))));
    }
    const Stream found = fold(graph_, values, Fold::argmax, grouping_);
    Expr row = found.value.re;
    if (grouping_.period > grouping_.group) row = binary(Op::mod, row, integer(grouping_.period));
    if (grouping_.group > 0) row = binary(Op::mod, row, integer(grouping_.group));
    if (grouping_.labels) row = where(found.value.re < integer(0), integer(-1), row);
    Stream rows = found.with(Number::data(DType::int64, row));
    rows.value.resolution = {-1, kMaxElements, 1};
    return skips_ ? unless_empty(rows, integer(-1)) : rows;
  }

  Stream holds(bool for_all) const {
    const Expr is_true = to_truth(nan_as(for_all ? 1 : 0).value);
    const Stream found = count(for_all ? ~is_true : is_true);
    const Expr none = equal(found.value.re, integer(0));
    return found.with(Number::data(DType::boolean, for_all ? none : ~none));
  }

 private:
  bool has_labels_for_all_rows() const { return grouping_.labels && grouping_.period == 0; }

  // Of results that have several `words` each.
  Stream word_of(const Stream& results, int64_t k, int64_t words) const {
    const int64_t count = results.frame_size() / words;
    return graph_.view(results, {{{0, words * count}, {count, words}}, k}, results.length);
  }

  Stream folded(const Stream& in, Fold kind) const {
    return by_parts(in, [&](const Stream& part) { return fold(graph_, part, kind, grouping_); });
  }

  Stream count(const Expr& test) const {
    return fold(graph_, in_.with(Number::data(DType::boolean, test)), Fold::sum, grouping_);
  }

  // How many values each result is of.
  Stream numbers() const {
    if (skips_ || !has_labels_for_all_rows()) return count(skips_ ? ~is_nan_ : truth(true));
    // Labels are counted a thousand at a time. A ring spares wide rows from coming in such chunks.
    Stream labels = *grouping_.labels;
    if (grouping_.columns >= kWideRow)
      labels = graph_.through_host(labels, nullptr, {labels.dtype(), labels.frame, labels.length});
    const Stream ones = labels.with(Number::data(DType::boolean, truth(true)));
    const Stream sizes = fold(graph_, ones, Fold::sum, {1, 0, 0, labels, grouping_.groups});
    return graph_.view(sizes,
                       {{{0, grouping_.groups}, {grouping_.groups, 1}, {grouping_.columns, 0}}},
                       sizes.length);
  }

  Stream nan_as(double value) const { return nan_as(value, value); }
  Stream nan_as(double re, double im) const {
    if (!skips_) return in_;
    const auto replaced = [&](const Expr& part, double value) {
      return part ? where(is_nan_, real(value, part->type), part) : part;
    };
    return in_.with(Number::inexact(replaced(in_.value.re, re), replaced(in_.value.im, im)));
  }

  Stream unless_empty(const Stream& found, const Expr& otherwise) const {
    const Expr has_any = integer(0) < numbers().value.re;
    return found.with(chosen(has_any, found.value, Number::constant(otherwise)));
  }

  Stream in_precision(const Stream& result) const {
    return result.with(to_float(result.value, in_.value.precision));
  }

  Builder& graph_;
  const Stream& in_;
  const Grouping& grouping_;
  bool is_float_;
  bool skips_;
  Expr is_nan_;
};

}  // namespace

const std::vector<std::string>& statistic_names() {
  static const std::vector<std::string> kNames{"sum", "mean",   "min",    "max",      "std",
                                               "var", "median", "argmin", "argmax",   "any",
                                               "all", "prod",   "count",  "quantile", "mad"};
  return kNames;
}

// The extremes of integers that float64 would round keep their type.
Stream summary(Builder& graph, const Stream& in) {
  const std::vector<std::string> names{"count", "nan_count", "min", "max", "mean", "std"};
  const Stream row = fold_all(graph, in, Fold::stats);
  std::vector<Stream> columns;
  for (const std::string& name : names) {
    Stream column = graph.view(row, {{{0, std::ssize(names)}}, std::ssize(columns)}, row.length);
    column.axis = StreamAxis::absent;
    if (!is_inexact(row.dtype()) && name != "min" && name != "max")
      column.value = Number::inexact(bits_as(column.value.re, Reg::f64));
    columns.push_back(std::move(column));
  }
  Stream out = is_inexact(row.dtype()) ? row : stacked(graph, columns);
  Fields record = record_of(out, names, std::move(columns));
  for (RecordField& field : record.layout) field.is_extreme = !is_inexact(field.dtype);
  out.record = std::make_shared<Fields>(std::move(record));
  return out;
}

Stream statistic(Builder& graph, const Stream& in, Statistic which, const Grouping& grouping,
                 bool skip_nan, double parameter) {
  const Reduction reduction{graph, in, grouping, skip_nan};
  switch (which) {
    case Statistic::sum:
      return reduction.sum();
    case Statistic::mean:
      return reduction.mean();
    case Statistic::std:
    case Statistic::var:
      return reduction.spread(which == Statistic::std, parameter);
    case Statistic::prod:
      return reduction.product();
    case Statistic::count:
      return reduction.count_numbers();
    case Statistic::any:
    case Statistic::all:
      return reduction.holds(which == Statistic::all);
    default:
      break;
  }
  if (in.value.im) throw InputError{"complex numbers have no order; take abs(x) first"};
  if (which == Statistic::median) return median(graph, in, grouping, skip_nan);
  if (which == Statistic::quantile) return quantile(graph, in, grouping, parameter, skip_nan);
  if (which == Statistic::mad) return median_deviation(graph, in, grouping, skip_nan);
  if (which >= Statistic::argmin) return reduction.position(which == Statistic::argmin);
  return reduction.extreme(which == Statistic::min ? Fold::min : Fold::max);
}

}  // namespace flowrun
