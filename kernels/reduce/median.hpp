#pragma once

#include "kernels/fold/fold.hpp"

namespace flowrun {

// As `fold`, with frames of [columns] in the input's precision. They are exact.
Stream median(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan);
Stream quantile(Builder& graph, const Stream& in, const Grouping& grouping, double fraction,
                bool skip_nan);
Stream median_deviation(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan);

}  // namespace flowrun
