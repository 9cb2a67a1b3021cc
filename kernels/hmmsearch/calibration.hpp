#pragma once

#include "kernels/hmmsearch/model.hpp"

namespace flowrun::hmm {

inline constexpr u64 kDefaultSeed = 42;

// Sets a model's statistics from its scores on random sequences, as Eddy (2008) describes. With the
// default seed those are the very sequences that HMMER draws, so the E-values are its too.
void calibrate(Model& model, u64 seed);

}  // namespace flowrun::hmm
