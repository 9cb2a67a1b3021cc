#include "runtime/io/plot/envelope.hpp"

#include <algorithm>
#include <array>

namespace flowrun::plot {
namespace {

constexpr std::int64_t max_lanes = 64;

}  // namespace

void Envelope::add(std::span<const double> values) {
  while (!values.empty()) {
    if (values_seen_ == std::ssize(extremes_) * rows_per_bin_) open_bin();
    const std::int64_t room = std::ssize(extremes_) * rows_per_bin_ - values_seen_;
    const std::int64_t count = std::min<std::int64_t>(room, std::ssize(values));
    add_to_last_bin(values.first(count));
    values_seen_ += count;
    values = values.subspan(count);
  }
}

void Envelope::open_bin() {
  if (bins() == Table::kMostBins) {
    for (std::int64_t bin = 0; bin < Table::kMostBins / 2; ++bin) {
      for (std::int64_t column = 0; column < columns(); ++column) {
        Interval merged = at(2 * bin, column);
        merged.include(at(2 * bin + 1, column));
        extremes_[bin * columns() + column] = merged;
      }
    }
    extremes_.resize(extremes_.size() / 2);
    rows_per_bin_ *= 2;
  }
  extremes_.resize(extremes_.size() + columns());
}

// Several rows are taken at once, in independent lanes, so that the loop vectorises.
void Envelope::add_to_last_bin(std::span<const double> values) {
  const std::int64_t size = std::ssize(values);
  const std::int64_t lanes = std::min(size, max_lanes / columns() * columns());
  std::array<double, max_lanes> low;
  std::array<double, max_lanes> high;
  low.fill(Interval{}.low);
  high.fill(Interval{}.high);
  for (std::int64_t start = 0; start < size; start += lanes) {
    const std::int64_t count = std::min(lanes, size - start);
    for (std::int64_t lane = 0; lane < count; ++lane) {
      // An infinity becomes NaN, which loses both comparisons.
      const double value = values[start + lane] + values[start + lane] * 0;
      low[lane] = value < low[lane] ? value : low[lane];
      high[lane] = value > high[lane] ? value : high[lane];
    }
  }
  const auto bin = std::span{extremes_}.last(columns());
  for (std::int64_t lane = 0; lane < lanes; ++lane) {
    bin[(values_seen_ + lane) % columns()].include({low[lane], high[lane]});
  }
}

}  // namespace flowrun::plot
