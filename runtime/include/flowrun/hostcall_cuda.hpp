// Connects CUDA modules to a hostcall::Service. Do it before launching: these calls can wait for
// running kernels. They throw std::runtime_error when CUDA fails.
#pragma once

#include <cuda_runtime_api.h>

#include <flowrun/hostcall.hpp>

namespace flowrun::hostcall {

/// Opens a channel to the current device. One is enough for all the modules there.
Link attach_cuda(Service& service);

/// Connects a file built by nvcc, on the current device: `connect(flowrun_stdio, link)`.
void connect(const Link& symbol, const Link& link);

/// Whether a library loaded at run time was built with <flowrun/stdio.cuh>.
bool uses_stdio(cudaLibrary_t library);

/// Connects such a library, on the current device.
void connect(cudaLibrary_t library, const Link& link);

}  // namespace flowrun::hostcall
