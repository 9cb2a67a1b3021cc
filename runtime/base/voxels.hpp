// The coordinate of a grid of voxels states their size, which its labels alone can't: there may be
// only one, or the last may be that of a short bin.
#pragma once

#include <algorithm>

#include "runtime/base/dimension.hpp"

namespace flowrun {

inline constexpr const char* kVoxelSize = "voxel_size";
// Of the whole cell, opposite x, y and z. Each axis has all that aren't right angles.
inline constexpr const char* kCellAngleNames[]{"cell_alpha", "cell_beta", "cell_gamma"};

// 0 unless it is the coordinate of voxels.
inline double voxel_size(const Coordinate* labels) {
  if (labels == nullptr || !labels->attributes.contains(kVoxelSize)) return 0;
  const double* size = std::get_if<double>(&labels->attributes.at(kVoxelSize));
  return size != nullptr && *size > 0 ? *size : 0;
}

inline bool descends(const Coordinate& labels) {
  return labels.values.size() > 1 &&
         std::ranges::adjacent_find(labels.values, std::less_equal{}) == labels.values.end();
}

// The same grid, with more voxels at either end. Null unless it is one of voxels.
inline std::shared_ptr<const Coordinate> with_more_voxels(const Coordinate* labels, int64_t before,
                                                          int64_t after) {
  if (voxel_size(labels) == 0 || labels->values.empty() ||
      std::max(before, after) > Coordinate::kLongest)
    return nullptr;
  const long double step = descends(*labels) ? -voxel_size(labels) : voxel_size(labels);
  const auto longer =
      std::make_shared<Coordinate>(Coordinate{DType::float64, {}, labels->attributes});
  std::vector<long double>& values = longer->values;
  for (int64_t k = before; k > 0; --k) values.push_back(labels->values[0] - k * step);
  values.insert(values.end(), labels->values.begin(), labels->values.end());
  for (int64_t k = 1; k <= after; ++k) values.push_back(labels->values.back() + k * step);
  return longer;
}

}  // namespace flowrun
