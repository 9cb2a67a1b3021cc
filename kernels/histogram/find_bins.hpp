#pragma once

#include "runtime/base/buffer.hpp"
#include "runtime/expr/operators.hpp"

namespace flowrun {

// Bins::of for many values, vectorised.
using FindBins = void (*)(i32* out, const void* values, int count, const f64* range, i32 bins);
FindBins cpu_find_bins(Reg values, Reg edges);

}  // namespace flowrun
