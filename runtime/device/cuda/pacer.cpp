#include "runtime/device/pacer.hpp"

#include "runtime/device/cuda/check.hpp"

namespace flowrun {

void await_stream(void* stream) {
  check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "while running");
}

}  // namespace flowrun
