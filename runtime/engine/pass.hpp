#pragma once

#include "runtime/engine/admission.hpp"
#include "runtime/engine/context.hpp"

namespace flowrun {

// Runs the segments of one pass at once, as one flow graph. Returns the seconds from the first
// chunk's start to the last one's end. `ready` is called just before the first.
double run_pass(Context& context, Admission& admission, std::span<ChunkScheduler* const> schedulers,
                bool last, const std::function<void()>& ready);

}  // namespace flowrun
