#pragma once

#include "runtime/io/formats/container.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// The places of an array's encoded tiles. `rows` is the array, with
// its first axis as the stream's. The CPU encodes, wherever they were computed.
Stream encoded_tiles(Builder& graph, const Stream& rows, const OutputArray& array, int threads);

}  // namespace flowrun
