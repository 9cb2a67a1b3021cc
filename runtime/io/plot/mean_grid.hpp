#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/base/archive.hpp"
#include "runtime/io/plot/table.hpp"

namespace flowrun::plot {

// The mean of the finite values in each cell of a grid laid over a table; NaN where there are none.
// A band is one row of cells. Bands merge in pairs whenever there would be too many.
class MeanGrid {
 public:
  static constexpr std::int64_t max_side = Table::kMostBands;

  explicit MeanGrid(const Table& table);

  void add(std::span<const double> values);
  void archive(Archive& archive) {
    archive(rows_per_band_, whole_rows_, next_column_, weight_, sums_, weights_, closed_bands_);
  }

  std::int64_t columns() const { return table_.columns; }
  std::int64_t rows() const {
    return table_.rows > 0 ? table_.rows : whole_rows_ + (next_column_ > 0 ? 1 : 0);
  }
  std::int64_t cells() const { return std::ssize(sums_); }
  std::int64_t bands() const { return ceil_div(rows(), rows_per_band_ * table_.stride()); }
  std::int64_t cell_of(std::int64_t column) const { return column / columns_per_cell_; }
  std::int64_t band_of(std::int64_t row) const { return row / (rows_per_band_ * table_.stride()); }
  double at(std::int64_t band, std::int64_t cell) const;

 private:
  void add_within_row(std::span<const double> values);
  void close_band();
  void merge_bands();

  Table table_;
  std::int64_t columns_per_cell_;
  std::int64_t rows_per_band_ = 1;  // of those that it is given
  std::int64_t whole_rows_ = 0;
  std::int64_t next_column_ = 0;
  double weight_;  // A power of two, small enough that a cell's sum can't overflow.
  std::vector<double> sums_;
  std::vector<double> weights_;
  std::vector<std::vector<double>> closed_bands_;
};

}  // namespace flowrun::plot
