#pragma once

#include <cmath>

#include "runtime/base/buffer.hpp"
// These two follow the ones above.
#include "kernels/hmmsearch/layout.hpp"
#include "runtime/store/batch.hpp"

namespace flowrun::hmm {

enum class Task : u8 { filter, find_regions, resolve };

// The items take turns in the same workspace, which stays in the cache. The filters need room for a
// row of the deepest profile or strip.
void run_on_cpu(Task task, const Tables& tables, const Batch& batch, u8* work, u8* results);

enum class Scoring : u8 { msv, viterbi, forward };

// A target's score in nats against the only model of some tables: the odds for Forward, and
// otherwise the filters'. `work` has room for the filters' row, and for a Workspace with no matrix.
f32 score_on_cpu(Scoring scoring, const Tables& tables, Target target, u8* work);

}  // namespace flowrun::hmm
