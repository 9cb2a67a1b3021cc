#pragma once

#include "runtime/device/device_copy.hpp"

namespace flowrun {

// Enqueues many copies in few launches. A call of cudaMemcpyAsync for each would take longer than
// sending a short one across the bus.
void enqueue_copies(const DeviceCopy* copies, std::int64_t count, void* stream);

}  // namespace flowrun
