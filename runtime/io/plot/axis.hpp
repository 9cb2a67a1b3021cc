#pragma once

#include <cstdint>
#include <string>
#include <vector>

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

// The range in which each of `size` indices has an equal share, centred on it.
Interval index_range(std::int64_t size);
Ticks index_ticks(std::int64_t size, int count);

}  // namespace flowrun::plot
