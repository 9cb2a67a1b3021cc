#include <type_traits>

#include "runtime/device/cuda/check.hpp"
#include "runtime/device/cuda/decoders.hpp"
#include "runtime/device/decode/kernels.cuh"

namespace flowrun {
namespace {

using namespace decoders;

constexpr u32 kRearrangingWarps = 4;  // in a block

// Streams take very different times, so each warp is a block, and leaves as soon as it is done.
// Shared memory lets about 17 of zstd's run on a multiprocessor, and 32 of LZ4's.
template <class Decoder>
__global__ void __launch_bounds__(kLanes) decompress(const Decompressions work) {
  __shared__ Decoder decoder;
  run_warp(work, blockIdx.x, decoder);
}

__global__ void __launch_bounds__(kLanes* kRearrangingWarps)
    rearrange_all(const Rearrangements work) {
  run_warp(work, blockIdx.x * kRearrangingWarps + threadIdx.y);
}

template <class Work>
void launch(void (*kernel)(Work), u32 blocks, u32 warps, Work work, void* stream) {
  void* parameter = &work;
  check(cudaLaunchKernel(kernel, blocks, dim3(kLanes, warps), &parameter, 0,
                         static_cast<cudaStream_t>(stream)),
        "to decode");
}

}  // namespace

void enqueue(const Decompressions& work, void* stream) {
  with_decoder(work.format, [&](auto* decoder) {
    launch(decompress<std::remove_pointer_t<decltype(decoder)>>, work.count, 1, work, stream);
  });
}

void enqueue(const Rearrangements& work, void* stream) {
  const u32 blocks = (work.count * work.warps_each + kRearrangingWarps - 1) / kRearrangingWarps;
  launch(rearrange_all, blocks, kRearrangingWarps, work, stream);
}

}  // namespace flowrun
