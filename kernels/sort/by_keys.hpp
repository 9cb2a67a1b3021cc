#pragma once

#include "kernels/sort/sort.hpp"

namespace flowrun::sort {

// Sorts the keys alone, and then reads each wanted frame once, straight into its place. There is no
// result unless the frames are long enough to be read in any order.
std::optional<Stream> by_keys(Builder& graph, const Stream& in, const SortBy& by);

}  // namespace flowrun::sort
