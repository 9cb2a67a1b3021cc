// What the ways to find a median share. They give pairs: the two middle values, in the input's
// dtype. Both are NaN if the median is.
#pragma once

#include "kernels/reduce/fold.hpp"
#include "kernels/reduce/monoids.hpp"
#include "kernels/reduce/order.hpp"

namespace flowrun {

// Calls visit(Order<Word>) for a dtype of integers, float32 or float64.
template <class Visit>
auto visit_order(DType dtype, Visit visit) {
  const auto on = [&]<class Word>(Word infinity) {
    constexpr Word kTop = Order<Word>::kTop;
    const Kind kind = info(dtype).kind;
    return visit(kind == Kind::real ? Order<Word>{kTop, Word(kTop - 1), infinity}
                                    : Order<Word>{kind == Kind::signed_int ? kTop : Word{}, 0, 0});
  };
  switch (info(dtype).bits) {
    case 8:
      return on(u8{});
    case 16:
      return on(u16{});
    case 32:
      return on(u32{0x7f800000});
    default:
      return on(u64{0x7ff0000000000000});
  }
}

// Defines Word and kOrder.
std::string order_source(DType dtype);

// Of the groups in `pieces`, each of which is held whole.
struct MiddlesCall {
  DType dtype;
  monoid::Pieces pieces;
  bool skip_nan;
};
int64_t middles_workspace(const MiddlesCall& call);
void middles_on_cpu(const MiddlesCall& call, const Launch& launch);

// Of all rows, or of those with each label, in a few passes that hold none of them. A third value
// after each pair is nonzero if the median is NaN.
Stream middles_by_counting(Builder& graph, const Stream& in, const Grouping& grouping,
                           bool skip_nan);

}  // namespace flowrun
