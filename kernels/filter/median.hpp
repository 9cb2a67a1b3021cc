#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// The median of each box of `window`, which has a size for every axis, and leaves that axis one
// less than it shorter. Of two middle values it is the greater, and with a NaN it is NaN.
Stream running_median(Builder& graph, const Stream& in, const Shape& window);

}  // namespace flowrun
