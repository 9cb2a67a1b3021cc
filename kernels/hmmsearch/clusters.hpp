#pragma once

#include <vector>

#include "kernels/hmmsearch/cpu_kernels.hpp"

namespace flowrun::hmm {

// The envelopes on which a region's sampled paths agree, in order. Each of the kPaths has `room`
// places in `segments`.
std::vector<Segment> cluster(const Segment* segments, int room);

}  // namespace flowrun::hmm
