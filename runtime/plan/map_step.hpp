#pragma once

#include "runtime/device/step.hpp"
#include "runtime/expr/number.hpp"

namespace flowrun {

// Computes an expression into a buffer, and counts the elements for which `clipped` holds.
class MapStep final : public Step {
 public:
  explicit MapStep(const Number& value, const Expr& clipped = {});

  Kernel cpu_kernel(int64_t capacity) const override;
  std::string cuda_source() const override;
  Kernel cuda_kernel(const Module& module, int64_t capacity) const override;

 private:
  Program program_;
  DType dtype_;
  bool counts_clips_;
};

}  // namespace flowrun
