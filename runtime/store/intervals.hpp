#pragma once

#include <vector>

#include "runtime/base/range.hpp"

namespace flowrun {

// How costs are divided among bins.
struct Intervals {
  enum class Design : std::uint8_t { none, uniform, geometric, quantile, listed };

  Design design = Design::geometric;
  int count = 16;
  std::vector<int64_t> listed{};

  // The rising costs at which a new interval starts, given a sample that isn't empty.
  std::vector<int64_t> edges(std::vector<int64_t> sample) const;
};

}  // namespace flowrun
