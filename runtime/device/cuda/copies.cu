#include <algorithm>

#include "runtime/device/cuda/check.hpp"
#include "runtime/device/cuda/copies.hpp"

namespace flowrun {
namespace {

constexpr int kThreads = 256;
constexpr std::int64_t kBytesPerBlock = 32768;
constexpr std::int64_t kMostBlocks = 1024;  // for one copy

// It travels as the kernel's parameter, which may have 4 KiB, so it needs no memory of its own.
struct Batch {
  static constexpr std::int64_t kSize = 168;
  DeviceCopy copies[kSize];
};

template <class Word>
__device__ void copy_words(const DeviceCopy& copy) {
  auto* to = reinterpret_cast<Word*>(copy.to);
  const auto* from = reinterpret_cast<const Word*>(copy.from);
  const std::int64_t words = copy.bytes / sizeof(Word);
  for (std::int64_t k = blockIdx.x * kThreads + threadIdx.x; k < words; k += gridDim.x * kThreads)
    to[k] = from != nullptr ? from[k] : Word{};
}

__global__ void copy_batch(const __grid_constant__ Batch batch) {
  const DeviceCopy copy = batch.copies[blockIdx.y];
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(copy.to) |
                              reinterpret_cast<std::uintptr_t>(copy.from) | copy.bytes;
  if (bits % sizeof(uint4) == 0) {
    copy_words<uint4>(copy);
  } else if (bits % sizeof(unsigned) == 0) {
    copy_words<unsigned>(copy);
  } else {
    copy_words<unsigned char>(copy);
  }
}

}  // namespace

void enqueue_copies(const DeviceCopy* copies, std::int64_t count, void* stream) {
  for (std::int64_t first = 0; first < count; first += Batch::kSize) {
    Batch batch{};
    const std::int64_t size = std::min(Batch::kSize, count - first);
    std::int64_t longest = 0;
    for (std::int64_t k = 0; k < size; ++k) {
      batch.copies[k] = copies[first + k];
      longest = std::max(longest, batch.copies[k].bytes);
    }
    const dim3 blocks(std::min(kMostBlocks, longest / kBytesPerBlock + 1), size);
    void* parameter = &batch;
    check(cudaLaunchKernel(copy_batch, blocks, kThreads, &parameter, 0,
                           static_cast<cudaStream_t>(stream)),
          "to copy");
  }
}

}  // namespace flowrun
