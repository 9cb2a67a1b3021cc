#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun {

// Reorders an array of at least two axes whose first varies fastest in the file.
StoredArray in_fortran_order(const FileSource::Part& data, const Shape& shape, int64_t item_bytes,
                             Allowance allowance);

}  // namespace flowrun
