#include <flowrun/errors.hpp>

#include "kernels/fft/transform.hpp"

#ifdef FLOWRUN_CUDA_ROOT
#include <cufftXt.h>
#include <fmt/format.h>

#include <memory>
#include <mutex>

#include "runtime/device/cuda/toolkit.hpp"

namespace flowrun {
namespace {

const Library& cufft() {
  static const Library kLibrary{kCufft};
  return kLibrary;
}

void check(cufftResult result) {
  if (result != CUFFT_SUCCESS)
    throw DeviceError{fmt::format("cuFFT failed with error {}", static_cast<int>(result))};
}

cudaDataType type_of(DType dtype) {
  if (is_complex(dtype)) return dtype == DType::complex64 ? CUDA_C_32F : CUDA_C_64F;
  return dtype == DType::float32 ? CUDA_R_32F : CUDA_R_64F;
}

// One plan serves every lane: its stream and work area are set for each call.
class Plan {
 public:
  Plan() { check(FLOWRUN_SYMBOL(cufft(), cufftCreate)(&handle_)); }
  Plan(const Plan&) = delete;
  ~Plan() { destroy_(handle_); }

  int64_t make(const Transform& transform, int64_t batch) {
    check(FLOWRUN_SYMBOL(cufft(), cufftSetAutoAllocation)(handle_, 0));
    long long size = transform.size;
    size_t work = 0;
    check(FLOWRUN_SYMBOL(cufft(), cufftXtMakePlanMany)(
        handle_, 1, &size, nullptr, 1, 0, type_of(transform.in_dtype()), nullptr, 1, 0,
        type_of(transform.out_dtype()), batch, &work, type_of(transform.dtype(true))));
    return static_cast<int64_t>(work);
  }

  void execute(u8* in, u8* out, u8* work, void* stream, int direction) {
    const std::scoped_lock lock{mutex_};
    check(set_stream_(handle_, static_cast<cudaStream_t>(stream)));
    check(set_work_(handle_, work));
    check(execute_(handle_, in, out, direction));
  }

 private:
  decltype(&cufftDestroy) destroy_ = FLOWRUN_SYMBOL(cufft(), cufftDestroy);
  decltype(&cufftSetStream) set_stream_ = FLOWRUN_SYMBOL(cufft(), cufftSetStream);
  decltype(&cufftSetWorkArea) set_work_ = FLOWRUN_SYMBOL(cufft(), cufftSetWorkArea);
  decltype(&cufftXtExec) execute_ = FLOWRUN_SYMBOL(cufft(), cufftXtExec);
  cufftHandle handle_ = 0;
  std::mutex mutex_;
};

}  // namespace

void preload_cufft() { cufft(); }

CudaFft plan_cufft(const Transform& transform, int64_t batch, int64_t work_bytes) {
  const auto plan = std::make_shared<Plan>();
  if (const int64_t wanted = plan->make(transform, batch); wanted > work_bytes) {
    throw DeviceError{
        fmt::format("cuFFT wants {} bytes of workspace for size {}, but {} were planned; put this "
                    "node on the cpu",
                    wanted, transform.size, work_bytes)};
  }
  const bool forward =
      transform.form == Transform::Form::forward || transform.form == Transform::Form::from_real;
  return [=](u8* in, u8* out, u8* work, void* stream) {
    plan->execute(in, out, work, stream, forward ? CUFFT_FORWARD : CUFFT_INVERSE);
  };
}

}  // namespace flowrun
#else
namespace flowrun {

void preload_cufft() {}

CudaFft plan_cufft(const Transform&, int64_t, int64_t) {
  throw DeviceError{"flowrun was built without the CUDA toolkit"};
}

}  // namespace flowrun
#endif
