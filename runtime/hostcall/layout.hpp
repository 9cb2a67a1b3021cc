#pragma once

#include <flowrun/hostcall.hpp>

namespace flowrun::hostcall {

/// Throws std::invalid_argument, naming the range that would work.
void validate(const ChannelSize& size);

/// Where the parts of a channel lie, for whoever sees its mapped memory at `mapped`.
Link lay_out(const ChannelSize& size, void* mapped, void* device);

/// A channel's memory for kernels that run on CPU threads.
ChannelMemory allocate_on_host(const ChannelSize& size);

}  // namespace flowrun::hostcall
