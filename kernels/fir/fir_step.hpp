#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// out[t, c] = sum over k of weight[k] * in[t * decimate + k, c], for rows of `columns`. If the rows
// are an axis of the frame, each `in_rows` of them give `out_rows`.
struct FirShape {
  int64_t taps;
  int64_t columns;
  int64_t decimate;
  int64_t in_rows = kMaxElements;
  int64_t out_rows = kMaxElements;
  int64_t weight_row = 0;  // if each column has its own weights, a multiple of `columns`
};

// With a `draft` of the result, only the values that aren't finite in it are computed.
std::shared_ptr<Step> make_fir_step(Builder& graph, const FirShape& shape, const Stream& in,
                                    const Stream& weights, const std::optional<Stream>& draft);

}  // namespace flowrun
