#pragma once

#include <cuda_runtime_api.h>

#include "runtime/device/step.hpp"

namespace flowrun {

class CudaModule final : public Module {
 public:
  CudaModule(const std::string& machine_code, Tuning tuning, int gpu);
  // Whether the driver takes the code. Otherwise it may say so only when a kernel is asked for.
  bool loads() const;
  int gpu() const override { return gpu_; }
  CudaFunction function(const std::string& name, std::span<const u64> scalars) const override;
  RawCudaFunction raw_function(const std::string& name, LaunchStyle style) const override;
  void connect(hostcall::Service& service) const override;

 private:
  std::shared_ptr<CUlib_st> library_;
  Tuning tuning_;
  int gpu_;
};

}  // namespace flowrun
