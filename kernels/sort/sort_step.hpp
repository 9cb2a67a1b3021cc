#pragma once

#include "kernels/sort/order.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun::sort {

inline constexpr int kBlocksInFlight = 4;

// How a pass cuts a stream, in frames. Each block of its result is sorted out of a window of its
// input, which holds the block's frames and up to `pad` more on either side.
struct Blocks {
  int64_t size;
  int64_t group;  // that is sorted in the end; a multiple of the size
  int64_t pad = 0;
  int64_t keep = size;  // only so many of a block's first frames are wanted

  int64_t pitch() const { return size + 2 * pad; }
  Range group_of(int64_t block, int64_t frames) const {
    const int64_t first = round_down(block * size, group);
    return {first, std::min(first + group, frames)};
  }
  // The ranks that a window's frames would have, were they the nearest.
  Range window(int64_t block, int64_t frames) const {
    const Range all = group_of(block, frames);
    return {std::max(all.begin, block * size - pad), std::min(all.end, (block + 1) * size + pad)};
  }
};

int64_t work_bytes(const Order& order, int64_t count, Place place);

// `frames` is the length of the stream that is being sorted, and `length` that of the result.
Stream sorted_blocks(Builder& graph, const Stream& windows, const Order& order,
                     const Blocks& blocks, int frames, int length);

}  // namespace flowrun::sort
