#pragma once

#include <functional>

#include "runtime/base/buffer.hpp"
#include "runtime/base/dtype.hpp"

namespace flowrun {

// What a product is computed in.
struct Arithmetic {
  DType dtype;  // of both factors
  bool tf32 = false;

  bool is_half() const { return info(dtype).bits == 16; }
  // Products of 16-bit floats are summed in float32, and rounded once by a later step.
  DType sums() const { return is_half() ? DType::float32 : dtype; }
  // Of one multiplication and addition on the CPU, in the unit of Step::cost.
  double cost() const { return 0.08 * parts_of(dtype) * static_cast<double>(bytes_of(sums(), 1)); }
};

// c = a @ b for dense, row-major matrices of [m, k], [k, n] and [m, n], `count` times.
struct Product {
  static constexpr int64_t kLargestSize = 1 << 30;  // both libraries count in 32 bits

  int64_t m, k, n;
  const u8* a = nullptr;
  const u8* b = nullptr;
  u8* c = nullptr;
  bool adds = false;  // to what c holds
  int64_t count = 1;
  int64_t a_step = 0;  // elements from one product's factor to the next one's
  int64_t b_step = 0;
  int64_t pitch = 0;             // of b and c, if they are parts of wider ones; only on the CPU
  bool a_is_transposed = false;  // it is stored as [k, m]
};

// Several threads may call one at once. On the CPU it works on the calling thread alone.
using Gemm = std::function<void(const Product&, u8* work, void* stream)>;

Gemm openblas_gemm(Arithmetic arithmetic);
// It sets environment variables, so only a program that has no other thread yet may call it.
void advise_openblas();

// Given no `c`, it only loads what such a product needs.
Gemm cublas_gemm(Arithmetic arithmetic, int64_t work_bytes);
void preload_cublas();
inline constexpr double kCublasStartSeconds = 0.15;

// cuBLAS makes do with any workspace, so a small product gets a small one.
inline int64_t cublas_work_bytes(int64_t factor_bytes) {
  return round_down(std::min<int64_t>(factor_bytes / 4, 8 << 20), 256);
}

}  // namespace flowrun
