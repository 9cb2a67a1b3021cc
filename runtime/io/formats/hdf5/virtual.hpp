#pragma once

#include "runtime/io/formats/hdf5/dataset.hpp"

namespace flowrun::hdf5 {

// Puts in `found` where the frames of a virtual dataset lie in its sources. Returns false unless
// each mapping takes whole frames of the same type, and none overlap. Call it under a Lock.
bool locate_sources(const Dataset& dataset, FoundArray& found);

}  // namespace flowrun::hdf5
