#pragma once

#include <flowrun/errors.hpp>
#include <numeric>

#include "runtime/base/range.hpp"

namespace flowrun {

// A positive fraction in lowest terms.
struct Ratio {
  int64_t over = 1;
  int64_t under = 1;

  bool operator==(const Ratio&) const = default;
  bool operator<(const Ratio& other) const {
    return Int128{over} * other.under < Int128{other.over} * under;
  }

  Ratio scaled(int64_t times, int64_t by) const {
    const int64_t common = std::gcd(times, by);
    times /= common;
    by /= common;
    const int64_t a = std::gcd(over, by);
    const int64_t b = std::gcd(times, under);
    Ratio result;
    if (__builtin_mul_overflow(over / a, times / b, &result.over) ||
        __builtin_mul_overflow(under / b, by / a, &result.under)) {
      throw InputError{"the rates of this job's streams are too far apart; split it into two jobs"};
    }
    return result;
  }

  double real() const { return static_cast<double>(over) / static_cast<double>(under); }
  int64_t floor_of(int64_t count) const {
    return static_cast<int64_t>(Int128{count} * over / under);
  }
  bool gives_multiple(int64_t count, int64_t unit) const {
    return Int128{count} * over % (Int128{under} * unit) == 0;
  }

  // The least count whose product with this reaches `amount`.
  int64_t count_for(int64_t amount) const {
    return static_cast<int64_t>(
        std::min<Int128>((Int128{amount} * under + over - 1) / over, int64_t{1} << 60));
  }
};

}  // namespace flowrun
