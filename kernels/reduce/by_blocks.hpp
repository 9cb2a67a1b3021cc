#pragma once

#include "kernels/fold/fold.hpp"

namespace flowrun {

using Reducer = std::function<Stream(const Stream& rows, const Grouping&)>;

// Reduces a stream from tiled arrays in blocks of whole tiles that span the sorted `axes`, so that
// no band need be held. The result has the other axes, and the bits that C order would give. There
// is none if C order is as good, or if such blocks are too large.
std::optional<Stream> by_blocks(Builder& graph, const Stream& in, const std::vector<int>& axes,
                                bool needs_whole_groups, const Reducer& reduce);

// The same along one axis, for a reduction that is exact in any order. Each tile is reduced while
// it is still in the cache of the core that decoded it, and then the tiles' results are.
std::optional<Stream> tile_by_tile(Builder& graph, const Stream& in, int axis,
                                   const Reducer& reduce);

// If a band doesn't fit and nor do blocks that span all the `axes`, this reduces the longest of
// them to one entry. Otherwise it gives the stream as it is.
Stream along_one_axis_first(Builder& graph, const Stream& in, const std::vector<int>& axes,
                            const Reducer& reduce);

}  // namespace flowrun
