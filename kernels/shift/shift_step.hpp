#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// out[t, c] = in[t - by[c], c], or zero where there is no such frame. `by` is repeated to
// fill a frame.
Stream shifted(Builder& graph, const Stream& in, std::span<const int64_t> by, int length);

}  // namespace flowrun
