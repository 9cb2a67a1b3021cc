#pragma once

#include <cuda_runtime_api.h>

#include <flowrun/errors.hpp>
#include <string>

namespace flowrun {

inline void check(cudaError_t result, const char* doing) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // a host program shouldn't meet our error again
  throw DeviceError{std::string{"CUDA failed "} + doing + ": " + cudaGetErrorString(result)};
}

}  // namespace flowrun
