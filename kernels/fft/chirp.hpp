#pragma once

#include "kernels/fft/transform.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// Whether `by_chirps` is the faster way for a complex transform on the CPU.
bool suits_chirps(const Transform& transform);

// Like `transform_last_axis`.
Stream by_chirps(Builder& graph, const Stream& in, const Transform& transform);

}  // namespace flowrun
