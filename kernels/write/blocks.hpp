#pragma once

#include "runtime/io/tiling.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// An array block after block, each in C order. A block is a box of whole tiles that is cut up at
// once: a band, which is all the tiles that one frame runs through, or else a part of one that
// fits. Only a last band may be short; other blocks are padded.
struct Blocked {
  Stream stream;
  Tiling blocks;
};

// What is yet to be computed of `rows` is left at the builder's place. The builder moves to the
// CPU.
Blocked blocked(Builder& graph, const Stream& rows, const Tiling& tiles);

}  // namespace flowrun
