// An axis that goes on past each end as its image through that end, for both devices. NVRTC
// compiles this file too, so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/scalar.hpp"
#endif

namespace flowrun {

// Row `row` of an axis of `rows`. `first` is a column's element in row 0.
template <class T>
FLOWRUN_INLINE T odd_row(const Buffer& in, i64 first, i64 row, i64 rows, i64 columns) {
  const i64 edge = scalar::min(scalar::max<i64>(row, 0), rows - 1);
  const T at_edge = *in.at<T>(first + edge * columns);
  return row == edge ? at_edge : 2 * at_edge - *in.at<T>(first + (2 * edge - row) * columns);
}

}  // namespace flowrun
