#include "runtime/io/formats/shared_axes.hpp"

namespace flowrun {
namespace {

using Axis = SharedAxes::Axis;

// As the array alone would have it. A name from a file is never trusted as part of a path.
Axis own_axis(const OutputArray& array, size_t k) {
  const Dimension dimension = array.info.meta.axis(k).dimension;
  Axis axis{group_of(array.name()),
            is_plain_name(dimension.name) ? dimension.name : fmt::format("dim_{}", k),
            array.shape()[k], dimension.coordinate};
  if (axis.coordinate && std::ssize(axis.coordinate->values) != axis.length) axis.coordinate = {};
  return axis;
}

bool can_stand_for(const Axis& earlier, const Axis& axis) {
  if (earlier.length != axis.length) return false;
  // An array's values aren't known yet, so it never takes the place of an axis's own labels.
  if (earlier.coordinate == axis.coordinate) return true;
  return earlier.coordinate && axis.coordinate && are_alike(*earlier.coordinate, *axis.coordinate);
}

template <class T>
std::vector<u8> stored_as(const std::vector<long double>& values) {
  const std::vector<T> typed{values.begin(), values.end()};
  const auto* bytes = reinterpret_cast<const u8*>(typed.data());
  return {bytes, bytes + typed.size() * sizeof(T)};
}

}  // namespace

SharedAxes::SharedAxes(const std::deque<OutputArray>& arrays) : of_array(arrays.size()) {
  std::set<std::string> taken;  // by arrays and groups
  std::set<std::string> wanted;
  for (const OutputArray& array : arrays) {
    written.insert(array.name());
    for (std::filesystem::path part = array.name(); !part.empty(); part = part.parent_path())
      taken.insert(part);
    for (size_t k = 0; k < array.rank(); ++k) wanted.insert(own_axis(array, k).path());
  }
  for (size_t a = 0; a < arrays.size(); ++a) {
    const std::string path = arrays[a].name();
    if (arrays[a].rank() != 1 || !wanted.contains(path)) continue;
    of_array[a] = {axes.size()};
    const std::string group = group_of(path);
    axes.push_back({group, path.substr(group.size()), arrays[a].shape()[0], nullptr, a});
  }
  const auto place = [&](Axis axis, const std::vector<size_t>& siblings) {
    const std::string name = axis.name;
    for (int number = 2;; axis.name = fmt::format("{}_{}", name, number++)) {
      const size_t k = std::ranges::find(axes, axis.path(), &Axis::path) - axes.begin();
      if (k == axes.size() && !taken.contains(axis.path())) break;
      if (k < axes.size() && can_stand_for(axes[k], axis) && std::ranges::count(siblings, k) == 0)
        return k;
    }
    if (axis.coordinate) written.insert(axis.path());
    axes.push_back(std::move(axis));
    return axes.size() - 1;
  };
  for (size_t a = 0; a < arrays.size(); ++a) {
    for (size_t k = of_array[a].size(); k < arrays[a].rank(); ++k)
      of_array[a].push_back(place(own_axis(arrays[a], k), of_array[a]));
  }
}

std::vector<u8> stored_values(const Coordinate& coordinate) {
  const std::vector<long double>& values = coordinate.values;
  switch (coordinate.dtype) {
    case DType::int8:
      return stored_as<std::int8_t>(values);
    case DType::int16:
      return stored_as<std::int16_t>(values);
    case DType::int32:
      return stored_as<std::int32_t>(values);
    case DType::int64:
      return stored_as<std::int64_t>(values);
    case DType::uint8:
      return stored_as<std::uint8_t>(values);
    case DType::uint16:
      return stored_as<std::uint16_t>(values);
    case DType::uint32:
      return stored_as<std::uint32_t>(values);
    case DType::uint64:
      return stored_as<std::uint64_t>(values);
    case DType::float32:
      return stored_as<float>(values);
    case DType::float64:
      return stored_as<double>(values);
    default:
      throw Error{fmt::format("a coordinate can't be {}", name_of(coordinate.dtype))};
  }
}

}  // namespace flowrun
