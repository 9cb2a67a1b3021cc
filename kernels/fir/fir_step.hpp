#pragma once

#include <numeric>

#include "runtime/plan/builder.hpp"

namespace flowrun {

// A polyphase filter on rows of `columns`. With n = t * decimate, output row t is the sum over k of
// weight[n % up, k] * in[n / up + k], where k counts the `span` but skips the weights that a phase
// lacks at its start. If the rows are an axis of the frame, each `in_rows` of them give `out_rows`.
struct FirShape {
  int64_t taps;
  int64_t columns;
  int64_t up;
  int64_t decimate;
  int64_t in_rows = kMaxElements;
  int64_t out_rows = kMaxElements;
  int64_t weight_row = 0;  // if each column has its own weights, a multiple of `columns`

  int64_t span() const { return ceil_div(taps, up); }
  // The phases repeat with each `period` outputs, which `advance` by so many inputs.
  int64_t period() const { return up / std::gcd(up, decimate); }
  int64_t advance() const { return decimate / std::gcd(up, decimate); }
  int64_t inputs_for(int64_t outputs) const {
    return times(outputs - 1, advance()) / period() + span();
  }
};

std::shared_ptr<Step> make_fir_step(Builder& graph, const FirShape& shape, const Stream& in,
                                    const Stream& weights);

}  // namespace flowrun
