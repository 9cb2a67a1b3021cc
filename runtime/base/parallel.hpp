#pragma once

#include <functional>
#include <span>

#include "runtime/base/buffer.hpp"
#include "runtime/base/range.hpp"

namespace flowrun {

// Calls `work` on all cores, for ranges of at most `piece` that make up [0, count). Between
// them, it throws Cancelled if the run is stopping.
void in_parallel(int64_t count, int64_t piece, const std::function<void(Range)>& work);

// One core copies at a fraction of the bus's rate.
void copy_in_parallel(u8* to, std::span<const u8> from);

}  // namespace flowrun
