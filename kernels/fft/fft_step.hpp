#pragma once

#include "kernels/fft/transform.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// The unnormalised transform of the last axis, whose size and dtype must be those it takes.
Stream transform_last_axis(Builder& graph, const Stream& in, const Transform& transform);

}  // namespace flowrun
