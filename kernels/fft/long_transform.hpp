#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// Whether so long a transform is best done whole, in one chunk.
bool is_short_transform(const Builder& graph, int64_t size);

// The unnormalised transform along axis 0 of a complex stream of any known length.
Stream transform_axis_0(Builder& graph, const Stream& in, bool inverse);

}  // namespace flowrun
