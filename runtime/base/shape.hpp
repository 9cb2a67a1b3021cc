#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/errors.hpp>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/range.hpp"

namespace flowrun {

using Shape = std::vector<int64_t>;

inline int64_t times(int64_t a, int64_t b) {
  const Int128 product = Int128{a} * b;
  if (product > kMaxElements || product < -kMaxElements) {
    throw InputError{"a stream can hold at most 2^50 elements"};
  }
  return a * b;
}

inline int64_t elements(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count = times(count, size);
  return count;
}

inline Shape concat(Shape first, std::span<const int64_t> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string shape_text(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace flowrun
