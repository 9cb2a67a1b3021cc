#pragma once

#include "kernels/matmul/gemm.hpp"
#include "runtime/device/step.hpp"

namespace flowrun {

// A step that calls the device's matrix library. It says only what to multiply.
class GemmStep : public Step {
 public:
  explicit GemmStep(Arithmetic arithmetic) : arithmetic_{arithmetic} {
    hints.cuda_start_seconds = kCublasStartSeconds;
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    const int64_t factors = inputs[0].reach.needs({0, capacity}).size();
    return place == Place::cuda ? cublas_work_bytes(bytes_of(arithmetic_.dtype, factors)) : 0;
  }
  Kernel cpu_kernel(int64_t) const override {
    return std::bind_front(&GemmStep::multiply, this, openblas_gemm(arithmetic_));
  }
  std::string cuda_source() const override { return ""; }
  Kernel cuda_kernel(const Module&, int64_t capacity) const override {
    const Gemm gemm = cublas_gemm(arithmetic_, workspace(capacity, Place::cuda));
    // The first product would otherwise hold up all the chunks behind it.
    if (const std::optional<Product> product = usual_product(capacity))
      gemm(*product, nullptr, nullptr);
    return std::bind_front(&GemmStep::multiply, this, gemm);
  }
  void preload() const override { preload_cublas(); }

 protected:
  virtual void multiply(const Gemm& gemm, const Launch& launch) const = 0;
  virtual std::optional<Product> usual_product(int64_t /*capacity*/) const { return std::nullopt; }

  static u8* address(const Buffer& buffer, DType dtype, int64_t element) {
    return buffer.data + bytes_of(dtype, element - buffer.begin);
  }

  Arithmetic arithmetic_;
};

}  // namespace flowrun
