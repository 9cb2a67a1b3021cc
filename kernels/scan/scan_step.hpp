#pragma once

#include "kernels/fold/fold.hpp"
#include "kernels/scan/running.hpp"

namespace flowrun::scan {

// Runs through each of the `blocks` from the total before it, which `ends` has for each block but
// the last of a period. Without those, each starts afresh. The input is in its register's own
// dtype.
Stream scanned(Builder& graph, const Stream& in, By by, const monoid::Pieces& blocks,
               const Stream* ends);

// Those totals.
Stream ends_of(Builder& graph, const Stream& in, By by, const monoid::Pieces& blocks);

// The period of a scan that never starts afresh.
inline constexpr int64_t kEndless = 4 * kMaxElements;

}  // namespace flowrun::scan
