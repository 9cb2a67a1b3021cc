#pragma once

#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {

// One for each axis of a dataset, from its dimension scales and labels. Call under a Lock.
std::vector<Dimension> dimensions_of(const Id& dataset);

}  // namespace flowrun::hdf5
