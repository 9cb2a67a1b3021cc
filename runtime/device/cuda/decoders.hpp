#pragma once

#include "runtime/device/decode/tasks.hpp"

namespace flowrun {

// These kernels are compiled with flowrun, so no job waits for a compiler.
void enqueue(const decoders::Decompressions& work, void* stream);
void enqueue(const decoders::Rearrangements& work, void* stream);

}  // namespace flowrun
