#pragma once

#include "kernels/fold/fold.hpp"

namespace flowrun {

enum class Statistic : std::uint8_t {
  sum,
  mean,
  min,
  max,
  std,
  var,
  median,
  argmin,
  argmax,
  any,
  all,
  prod,
  count,
  quantile,
  mad
};

inline bool needs_whole_groups(Statistic which) {
  return which == Statistic::median || which == Statistic::quantile || which == Statistic::mad;
}

const std::vector<std::string>& statistic_names();  // in that order

// The record of `stats`.
Stream summary(Builder& graph, const Stream& in);

// What `reduce` gives for each group, in the frames of `fold` and in the type that users get.
// The `parameter` is `ddof` for `std` and `var`, and `q` for `quantile`.
Stream statistic(Builder& graph, const Stream& in, Statistic which, const Grouping& grouping,
                 bool skip_nan, double parameter = 0);

}  // namespace flowrun
