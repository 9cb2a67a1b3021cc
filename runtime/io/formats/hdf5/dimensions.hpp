#pragma once

#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {

// One for each axis of a dataset that is read with this shape, from its dimension scales and
// labels. Call under a Lock.
std::vector<Dimension> dimensions_of(const Id& dataset, const Shape& shape);

// In NetCDF, an unlimited dimension is as long as the longest variable on it, and so is every
// other. Call under a Lock.
Shape shape_as_variable(const Id& dataset);

}  // namespace flowrun::hdf5
