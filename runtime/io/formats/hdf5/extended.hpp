#pragma once

#include "runtime/io/stored_array.hpp"

namespace flowrun::hdf5 {

// The array at the start of a larger one, whose other items are `fill`.
StoredArray extended(StoredArray array, const Shape& shape, std::vector<u8> fill);

}  // namespace flowrun::hdf5
