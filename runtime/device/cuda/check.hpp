#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "runtime/device/out_of_memory.hpp"

namespace flowrun {

inline void check(cudaError_t result, const char* doing) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // a host program shouldn't meet our error again
  const std::string text = std::string{"CUDA failed "} + doing + ": " + cudaGetErrorString(result);
  if (result == cudaErrorMemoryAllocation) throw GpuMemoryTaken{text};
  throw DeviceError{text};
}

}  // namespace flowrun
