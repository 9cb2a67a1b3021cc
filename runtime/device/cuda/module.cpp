#include "runtime/device/cuda/module.hpp"

#include <flowrun/hostcall_cuda.hpp>

#include "runtime/device/cuda/check.hpp"

namespace flowrun {

CudaModule::CudaModule(const std::string& machine_code, Tuning tuning, int gpu)
    : tuning_{tuning}, gpu_{gpu} {
  if (machine_code.empty()) return;
  cudaLibrary_t library = nullptr;
  check(
      cudaLibraryLoadData(&library, machine_code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "to load a kernel");
  library_ = {library, cudaLibraryUnload};
}

bool CudaModule::loads() const {
  cudaKernel_t kernel = nullptr;
  cudaFuncAttributes attributes{};
  return cudaLibraryEnumerateKernels(&kernel, 1, library_.get()) == cudaSuccess &&
         kernel != nullptr && cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess;
}

RawCudaFunction CudaModule::raw_function(const std::string& name, LaunchStyle style) const {
  static constexpr int64_t kBlocksThatFillAGpu = 4096;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library_.get(), name.c_str()), "to find a kernel");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "to load a kernel");
  const Tuning tuning = style.threads > 0 ? Tuning{style.threads} : tuning_;
  const int threads = std::min(tuning.threads_per_block > 0 ? tuning.threads_per_block : 256,
                               attributes.maxThreadsPerBlock);
  if (style.shared_bytes > 0) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               style.shared_bytes),
          "to give a kernel that much shared_memory");
  }

  return [library = library_, kernel, threads, shared = style.shared_bytes,
          each = std::max(tuning.items_per_thread, style.loops ? 0 : 1)](
             void* parameter, int64_t items, void* stream) {
    const int64_t blocks = each > 0 ? ceil_div(items, int64_t{threads} * each)
                                    : std::min(ceil_div(items, threads), kBlocksThatFillAGpu);
    check(cudaLaunchKernel(kernel, dim3(std::clamp<int64_t>(blocks, 1, 1 << 30)), dim3(threads),
                           &parameter, shared, static_cast<cudaStream_t>(stream)),
          "to launch a kernel");
  };
}

CudaFunction CudaModule::function(const std::string& name, std::span<const u64> scalars) const {
  std::string tail{reinterpret_cast<const char*>(scalars.data()), scalars.size_bytes()};
  tail.resize(std::max(tail.size(), sizeof(u64)));
  return [raw = raw_function(name, {}), tail](const Launch& launch, int64_t items) {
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
    call += tail;
    raw(call.data(), items, launch.stream);
  };
}

void CudaModule::connect(hostcall::Service& service) const {
  try {
    if (hostcall::uses_stdio(library_.get()))
      hostcall::connect(library_.get(), hostcall::attach_cuda(service));
  } catch (const std::runtime_error& error) {
    throw DeviceError{error.what()};
  }
}

}  // namespace flowrun
