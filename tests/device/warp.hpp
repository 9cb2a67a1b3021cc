// A warp on the CPU. Each lane is a coroutine with registers of its own, and runs from one of the
// warp's collective calls to the next, so the decoders' source runs as it is written.
//
// Lanes that arrive at different calls abort the program. Under ThreadSanitizer each lane counts as
// a thread that only `sync_lanes` orders, so a missing barrier is reported as a data race.
#pragma once

#include <functional>

#include "runtime/device/decode/tasks.hpp"

namespace flowrun::decoders {

// Calls `work` in each of 32 lanes. It must not throw.
void on_a_warp(const std::function<void()>& work);

// As the GPU's kernels, but a warp at a time.
void emulate(const Decompressions& work);
void emulate(const Rearrangements& work);

}  // namespace flowrun::decoders
