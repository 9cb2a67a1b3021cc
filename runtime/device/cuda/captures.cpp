#include "runtime/device/captures.hpp"

#include <cuda_runtime_api.h>

namespace flowrun {

void keep_clear_of_captures() {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
}

}  // namespace flowrun
