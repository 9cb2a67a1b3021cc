// Streams that are joined end to end, and made longer.
#pragma once

#include "kernels/common/halo.hpp"

namespace flowrun {

// np.concatenate, of streams that differ only along the axis. On axis 0, every length but the last
// must be known. On another, a chunk holds all of that axis.
Stream concatenated(Builder& graph, std::span<const Stream> inputs, int axis);

// np.pad along any axis, with zeros for `constant`. On an axis of the frame, a chunk holds all of
// it. An empty stream stays empty, unless the boundary is `constant`.
Stream extended(Builder& graph, const Stream& in, int axis, const Halo& halo);

// The same for another constant. The type is widened if it can't hold that.
Stream extended(Builder& graph, const Stream& in, int axis, const Halo& halo, const Number& fill);

}  // namespace flowrun
