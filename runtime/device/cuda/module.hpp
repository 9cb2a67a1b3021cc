#pragma once

#include <cuda_runtime_api.h>

#include "runtime/device/step.hpp"

namespace flowrun {

class CudaModule final : public Module {
 public:
  CudaModule(const std::string& machine_code, Tuning tuning);
  CudaFunction function(const std::string& name) const override;

 private:
  std::shared_ptr<CUlib_st> library_;
  Tuning tuning_;
};

}  // namespace flowrun
