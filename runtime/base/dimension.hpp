#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/base/dtype.hpp"

namespace flowrun {

using MetaValue = std::variant<int64_t, double, std::string>;
using MetaEntries = std::map<std::string, MetaValue>;

// A label for each entry of an axis, such as its latitude.
struct Coordinate {
  static constexpr int64_t kLongest = int64_t{1} << 22;  // a longer one isn't read

  DType dtype = DType::float64;       // real
  std::vector<long double> values{};  // which holds every int64 too
  MetaEntries attributes{};           // such as `units` and `calendar`

  std::string text(const std::string& attribute) const;  // empty if there is none
  // Takes a wider dtype if its own can't hold the values.
  void widen();
};

// An axis as NetCDF and Zarr describe it. Either part may be absent, but a coordinate has a name.
struct Dimension {
  std::string name{};
  std::shared_ptr<const Coordinate> coordinate{};

  // The entries first + k * step that exist, up to `count` of them. `first` may be NaN.
  Dimension sliced(double first, double step, std::optional<int64_t> count = {}) const;
  // One entry for each run of this many, at the mean of their labels.
  Dimension coarsened(int64_t every) const;
};

// Whether two coordinates label the same places, to the precision of the coarser.
bool are_alike(const Coordinate& a, const Coordinate& b);

}  // namespace flowrun
