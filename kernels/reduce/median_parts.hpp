// What the ways to find a median share. They give pairs: the two middle values, in the input's
// dtype. Both are NaN if the median is.
#pragma once

#include "kernels/fold/fold.hpp"
#include "kernels/fold/monoids.hpp"
#include "kernels/reduce/order.hpp"

namespace flowrun {

// Calls visit(Order<Word>) for a dtype of integers, float32 or float64.
template <class Visit>
auto visit_order(DType dtype, Visit visit) {
  const Coding coding = coding_of(dtype);
  switch (info(dtype).bits) {
    case 8:
      return visit(Order<u8>{coding});
    case 16:
      return visit(Order<u16>{coding});
    case 32:
      return visit(Order<u32>{coding});
    default:
      return visit(Order<u64>{coding});
  }
}

// Defines Word and kOrder.
std::string order_source(DType dtype);

// Of the groups in `pieces`, each of which is held whole.
struct MiddlesCall {
  DType dtype;
  monoid::Pieces pieces;
  Quantile quantile;
};
int64_t middles_workspace(const MiddlesCall& call);
void middles_on_cpu(const MiddlesCall& call, const Launch& launch);

// Whether counting would take a byte of the keys in each pass, for so many medians.
bool counts_quickly(const Builder& graph, const Stream& in, int64_t slots);

// Of all rows, or of those with each label, in a few passes that hold none of them. A third value
// after each pair is nonzero if the median is NaN.
Stream middles_by_counting(Builder& graph, const Stream& in, const Grouping& grouping,
                           Quantile quantile);

// The same three for each label of each period, which is sorted.
Stream middles_by_sorting(Builder& graph, const Stream& in, const Grouping& grouping,
                          Quantile quantile);

}  // namespace flowrun
