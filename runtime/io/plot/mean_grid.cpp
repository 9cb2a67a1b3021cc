#include "runtime/io/plot/mean_grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace flowrun::plot {
namespace {

void accumulate(double value, double weight, double& sum, double& total_weight) {
  const double weighted = value * weight;
  const bool finite = value * 0 == 0;  // Unlike std::isfinite, this vectorises.
  sum += finite ? weighted : 0;
  total_weight += finite ? weight : 0;
}

double mean_of_known(double a, double b) {
  if (std::isnan(a)) return b;
  return std::isnan(b) ? a : std::midpoint(a, b);
}

}  // namespace

MeanGrid::MeanGrid(const Table& table)
    : table_{table},
      columns_per_cell_{ceil_div(columns(), max_side)},
      weight_{1.0 / std::bit_ceil(static_cast<std::uint64_t>(columns_per_cell_))},
      sums_(cell_of(columns() - 1) + 1),
      weights_(sums_.size()) {}

void MeanGrid::add(std::span<const double> values) {
  while (!values.empty()) {
    if (whole_rows_ == (std::ssize(closed_bands_) + 1) * rows_per_band_) close_band();
    const auto count = std::min<std::int64_t>(columns() - next_column_, std::ssize(values));
    add_within_row(values.first(count));
    values = values.subspan(count);
    next_column_ += count;
    if (next_column_ == columns()) {
      next_column_ = 0;
      ++whole_rows_;
    }
  }
}

double MeanGrid::at(std::int64_t band, std::int64_t cell) const {
  if (band < std::ssize(closed_bands_)) return closed_bands_[band][cell];
  return sums_[cell] / weights_[cell];
}

// Each cell adds its values one by one in stream order, so the cuts can't affect the rounding.
void MeanGrid::add_within_row(std::span<const double> values) {
  const double weight = weight_;
  if (columns_per_cell_ == 1) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      accumulate(values[i], weight, sums_[next_column_ + i], weights_[next_column_ + i]);
    }
    return;
  }
  std::int64_t room = columns_per_cell_ - next_column_ % columns_per_cell_;
  for (std::int64_t cell = cell_of(next_column_); !values.empty(); ++cell) {
    const auto count = std::min<std::int64_t>(room, std::ssize(values));
    double sum = sums_[cell];
    double total_weight = weights_[cell];
    for (const double value : values.first(count)) accumulate(value, weight, sum, total_weight);
    sums_[cell] = sum;
    weights_[cell] = total_weight;
    values = values.subspan(count);
    room = columns_per_cell_;
  }
}

void MeanGrid::close_band() {
  std::vector<double> means(cells());
  std::ranges::transform(sums_, weights_, means.begin(), std::divides{});
  closed_bands_.push_back(std::move(means));
  std::ranges::fill(sums_, 0);
  std::ranges::fill(weights_, 0);
  if (std::ssize(closed_bands_) == max_side) merge_bands();
}

// Closed bands keep no counts, which would double the memory, so two cells weigh the same here
// even if one had gaps.
void MeanGrid::merge_bands() {
  for (std::int64_t band = 0; band < max_side / 2; ++band) {
    std::ranges::transform(closed_bands_[2 * band], closed_bands_[2 * band + 1],
                           closed_bands_[band].begin(), mean_of_known);
  }
  closed_bands_.resize(max_side / 2);
  rows_per_band_ *= 2;
  weight_ /= 2;
}

}  // namespace flowrun::plot
