#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "runtime/base/shape.hpp"

namespace flowrun {

// A strided view: it splits a flat index into coordinates and gives offset + sum(coordinate *
// stride). The first axis is the stream's, so its size is ignored.
struct Access {
  struct Axis {
    int64_t size;
    int64_t stride;
    auto operator<=>(const Axis&) const = default;
  };

  std::vector<Axis> axes{{0, 1}};
  int64_t offset = 0;

  // A stream of such frames as it lies in memory, with one axis for each of its own.
  static Access dense(const Shape& frame);

  auto operator<=>(const Access&) const = default;

  Shape frame() const;
  int64_t at(int64_t index) const;
  Reach reach() const;

  // The same mapping with the fewest axes.
  Access simplified() const;

  // The view that gives at(outer.at(index)), if strides can express it.
  std::optional<Access> through(const Access& outer) const;
};

}  // namespace flowrun
