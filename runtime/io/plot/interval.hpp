#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace flowrun::plot {

// A closed range of finite values, empty at first.
struct Interval {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  bool empty() const { return low > high; }

  void include(Interval other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }

  // The whole width can overflow.
  double half_width() const { return high / 2 - low / 2; }
  double magnitude() const { return std::max(std::abs(low), std::abs(high)); }

  // 0 at `low` and 1 at `high`.
  double fraction(double value) const { return (value / 2 - low / 2) / half_width(); }

  // Whether the ends differ by no more than the rounding in a long sum.
  bool is_point() const { return half_width() <= std::max(magnitude() * 1e-11, 1e-305); }

  Interval padded(double margin) const {
    constexpr double largest = std::numeric_limits<double>::max();
    return {std::max(low - margin, -largest), std::min(high + margin, largest)};
  }

  // The nearest interval that an axis can show.
  Interval drawable() const {
    if (empty()) return {0, 1};
    if (!is_point()) return *this;
    return padded(magnitude() > 1e-303 ? magnitude() / 10 : 1);
  }
};

}  // namespace flowrun::plot
