#pragma once

#include <flowrun/array.hpp>
#include <functional>

namespace flowrun {

/// An array that only the host program can read, a box at a time.
struct Slices {
  std::string dtype;
  std::vector<std::int64_t> shape;
  /// Boxes are made of whole ones of these. Empty if any box costs the same.
  std::vector<std::int64_t> chunks{};
  /// Fills `to`, which has strides, with the box at `origin`. Several threads call it at once.
  std::function<void(const std::vector<std::int64_t>& origin, const Array& to)> load{};
};

}  // namespace flowrun
