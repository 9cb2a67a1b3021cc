#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/metadata.hpp"
#include "runtime/io/plot/interval.hpp"

namespace flowrun::plot {

struct Tick {
  double fraction;  // Of the way along the axis.
  std::string label;
};
using Ticks = std::vector<Tick>;

// At most `count` steps of 1, 2 or 5 times a power of ten, over a drawable range.
Ticks value_ticks(Interval range, int count);

// Powers of ten, in at most `count` steps, over a range of exponents.
Ticks decade_ticks(Interval exponents, int count);

// The same ticks, measured from the other end.
Ticks reversed(Ticks ticks);

// The range in which each of `size` indices has an equal share, centred on it.
Interval index_range(std::int64_t size);

struct Axis {
  std::string name;
  Ticks ticks;
};
// An axis of `size` entries: in time or frequency if `scale` says, and otherwise by index.
Axis axis_along(const Scale& scale, std::int64_t size, int count, const char* index_name);

struct Labels {
  std::string title;
  Scale rows, columns;
};

}  // namespace flowrun::plot
