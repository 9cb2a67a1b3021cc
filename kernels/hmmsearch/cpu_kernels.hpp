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

}  // namespace flowrun::hmm
