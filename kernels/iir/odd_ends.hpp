#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// np.pad(x, width, "reflect", reflect_type="odd") of real floats along an axis, which must be
// longer than that or empty.
Stream with_odd_ends(Builder& graph, const Stream& in, int axis, int64_t width);

}  // namespace flowrun
