#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// out[t, c] = in[t - by[c], c], or zero where there is no such frame. `by` has one entry for each
// element of a frame, or one for all.
Stream shifted(Builder& graph, const Stream& in, std::span<const int64_t> by, int length);

}  // namespace flowrun
