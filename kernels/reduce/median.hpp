#pragma once

#include "kernels/fold/fold.hpp"

namespace flowrun {

// As `fold`, with frames of [columns] in the input's precision. It is exact.
Stream median(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan);

}  // namespace flowrun
