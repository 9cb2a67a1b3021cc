#pragma once

#include <bit>

#include "runtime/base/range.hpp"

namespace flowrun::plot {

// What a picture is of.
struct Table {
  static constexpr int64_t kMostLines = 8;
  static constexpr int64_t kMostBins = 2048;  // so that halving leaves a bin for every pixel
  static constexpr int64_t kMostBands = 1024;

  int64_t rows;  // 0 if they aren't known at the start
  int64_t columns;

  bool is_lines() const { return columns <= kMostLines; }

  // Above 1, the job sums up each run of so many rows on its own device. An image is then given a
  // row of their means, and lines a row of their least and one of their greatest values.
  int64_t run() const {
    constexpr int64_t kShortest = 16;
    constexpr int64_t kMostColumns = 1 << 16;
    const auto rows_in_a_pixel = static_cast<int64_t>(
        std::bit_ceil<size_t>(ceil_div(rows, is_lines() ? kMostBins : kMostBands)));
    return rows_in_a_pixel >= kShortest && columns <= kMostColumns ? rows_in_a_pixel : 1;
  }
  // How many of the table's rows each given one stands for.
  int64_t stride() const { return is_lines() ? ceil_div(run(), 2) : run(); }
};

}  // namespace flowrun::plot
