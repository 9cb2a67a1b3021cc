// The parts of a stream that begin some entries late, or end early.
#pragma once

#include "kernels/common/lookup.hpp"
#include "kernels/common/views.hpp"

namespace flowrun {

// So many frames fewer, or none.
inline int shortened(Builder& graph, int length, int64_t lost) {
  if (lost == 0) return length;
  return graph.lengths().derived(length, [=](Extent frames) {
    return Extent{std::max<int64_t>(0, frames.count - lost), frames.final};
  });
}

// The box of an array that starts `offset` elements into it, and has these frames.
inline Stream box_at(Builder& graph, const Stream& in, int64_t offset, const Shape& frame,
                     int length) {
  Access view = Access::dense(in.frame);
  view.offset = offset;
  for (size_t k = 0; k < frame.size(); ++k) view.axes[k + 1].size = frame[k];
  return graph.view(in, view, length);
}

}  // namespace flowrun
