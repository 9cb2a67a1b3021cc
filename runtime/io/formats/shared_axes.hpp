#pragma once

#include <set>

#include "runtime/io/formats/container.hpp"

namespace flowrun {

// The axes of a container's arrays, as NetCDF and xarray want them. Each has a name, and within a
// group a name has one length and one coordinate. An axis that disagrees with an earlier one of its
// name gets a number, as in `time_2`.
struct SharedAxes {
  struct Axis {
    std::string group;
    std::string name;
    int64_t length;
    std::shared_ptr<const Coordinate> coordinate{};
    std::optional<size_t> array{};  // that is its coordinate instead

    std::string path() const { return group + name; }
  };

  explicit SharedAxes(const std::deque<OutputArray>& arrays);

  std::vector<Axis> axes;
  std::vector<std::vector<size_t>> of_array;
  std::set<std::string> written;  // the paths of the arrays and of the coordinates
};

// Its values in its dtype.
std::vector<u8> stored_values(const Coordinate& coordinate);

}  // namespace flowrun
