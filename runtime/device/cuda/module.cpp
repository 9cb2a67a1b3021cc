#include "runtime/device/cuda/module.hpp"

#include "runtime/device/cuda/check.hpp"

namespace flowrun {

CudaModule::CudaModule(const std::string& machine_code, Tuning tuning) : tuning_{tuning} {
  cudaLibrary_t library = nullptr;
  check(
      cudaLibraryLoadData(&library, machine_code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "to load a kernel");
  library_ = {library, cudaLibraryUnload};
}

CudaFunction CudaModule::function(const std::string& name) const {
  static constexpr int64_t kBlocksThatFillAGpu = 4096;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library_.get(), name.c_str()), "to find a kernel");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "to load a kernel");
  const int threads = std::min(tuning_.threads_per_block > 0 ? tuning_.threads_per_block : 256,
                               attributes.maxThreadsPerBlock);

  return [library = library_, kernel, threads, each = tuning_.items_per_thread](
             const Launch& launch, int64_t items) {
    const int64_t blocks = each > 0 ? ceil_div(items, int64_t{threads} * each)
                                    : std::min(ceil_div(items, threads), kBlocksThatFillAGpu);
    struct Head {
      Buffer out;
      i64 frames;
      i64 fresh;
      u8* work;
      Status* status;
    } head{launch.out, launch.frames, launch.fresh, launch.work, launch.status};
    std::string call{reinterpret_cast<const char*>(&head), sizeof head};
    call.append(reinterpret_cast<const char*>(launch.in.data()), launch.in.size_bytes());
    call.resize(std::max(call.size(), sizeof head + sizeof(Buffer)));
    void* parameter = call.data();
    check(cudaLaunchKernel(kernel, dim3(std::clamp<int64_t>(blocks, 1, 1 << 30)), dim3(threads),
                           &parameter, 0, static_cast<cudaStream_t>(launch.stream)),
          "to launch a kernel");
  };
}

}  // namespace flowrun
