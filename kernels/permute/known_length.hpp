#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// Frames have a fixed shape, so lengths that depend on the data are counted by a job of their own.
// These are the node's inputs, of which those in the range then have known lengths.
std::vector<Stream> with_known_lengths(const Node& node, Range inputs);

inline Stream with_known_length(const Node& node) { return with_known_lengths(node, {0, 1})[0]; }

}  // namespace flowrun
