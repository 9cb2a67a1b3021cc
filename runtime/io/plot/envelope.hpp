#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/base/archive.hpp"
#include "runtime/io/plot/interval.hpp"
#include "runtime/io/plot/table.hpp"

namespace flowrun::plot {

// Each column's least and greatest finite value in bins of rows. Bins double in length whenever
// there would be too many.
class Envelope {
 public:
  explicit Envelope(const Table& table) : table_{table} {}

  void add(std::span<const double> values);
  void archive(Archive& archive) { archive(rows_per_bin_, values_seen_, extremes_); }

  std::int64_t columns() const { return table_.columns; }
  std::int64_t rows() const {
    return table_.rows > 0 ? table_.rows : ceil_div(values_seen_, columns());
  }
  std::int64_t rows_per_bin() const { return rows_per_bin_ * table_.stride(); }
  std::int64_t bins() const { return std::ssize(extremes_) / columns(); }
  Interval at(std::int64_t bin, std::int64_t column) const {
    return extremes_[bin * columns() + column];
  }

 private:
  void open_bin();
  void add_to_last_bin(std::span<const double> values);

  Table table_;
  std::int64_t rows_per_bin_ = 1;  // of those that it is given
  std::int64_t values_seen_ = 0;
  std::vector<Interval> extremes_;
};

}  // namespace flowrun::plot
