#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/base/archive.hpp"
#include "runtime/io/plot/interval.hpp"

namespace flowrun::plot {

// Each column's least and greatest finite value in bins of rows. Bins double in length whenever
// there would be too many.
class Envelope {
 public:
  static constexpr std::int64_t max_columns = 8;

  explicit Envelope(std::int64_t columns) : columns_{columns} {}

  void add(std::span<const double> values);
  void archive(Archive& archive) { archive(rows_per_bin_, values_seen_, extremes_); }

  std::int64_t columns() const { return columns_; }
  std::int64_t rows() const { return (values_seen_ + columns_ - 1) / columns_; }
  std::int64_t rows_per_bin() const { return rows_per_bin_; }
  std::int64_t bins() const { return std::ssize(extremes_) / columns_; }
  Interval at(std::int64_t bin, std::int64_t column) const {
    return extremes_[bin * columns_ + column];
  }

 private:
  void open_bin();
  void add_to_last_bin(std::span<const double> values);

  std::int64_t columns_;
  std::int64_t rows_per_bin_ = 1;
  std::int64_t values_seen_ = 0;
  std::vector<Interval> extremes_;
};

}  // namespace flowrun::plot
