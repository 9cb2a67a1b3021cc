#pragma once

#include <span>

#include "runtime/base/buffer.hpp"

namespace flowrun {

// The CPU's inner loop of filters and stencils:
//   out[j] = sum over k of in[offsets[k] + j] * weight k,
// where weight k is weights[k] or, given a `row` length, weights[k * row + j].
// An output doesn't depend on where in a call it falls, and errs by at most 150 roundings of the
// sum of its terms' magnitudes.
void weighted_sum(f32* out, i64 count, const f32* in, std::span<const i64> offsets,
                  const f32* weights, i64 row = 0);
void weighted_sum(f64* out, i64 count, const f64* in, std::span<const i64> offsets,
                  const f64* weights, i64 row = 0);

}  // namespace flowrun
