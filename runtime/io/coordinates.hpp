#pragma once

#include "runtime/base/dimension.hpp"
#include "runtime/base/shape.hpp"
#include "runtime/io/unpacking.hpp"

namespace flowrun {

// Whether an array of this type and shape can label an axis of this size.
bool can_label(DType dtype, const Shape& shape, int64_t size);

// A dimension whose coordinate was stored as these bytes. Files that agree on it share one copy.
Dimension labelled_dimension(std::string name, const Unpacking& how, std::vector<u8> bytes,
                             MetaEntries attributes);

}  // namespace flowrun
