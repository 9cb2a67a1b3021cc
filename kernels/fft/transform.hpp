#pragma once

#include <functional>

#include "runtime/base/buffer.hpp"
#include "runtime/expr/operators.hpp"

namespace flowrun {

// One unnormalised transform of contiguous data.
struct Transform {
  enum class Form : std::uint8_t { forward, inverse, from_real, to_real };

  Form form;
  int64_t size;
  Reg precision;

  int64_t in_count() const { return form == Form::to_real ? size / 2 + 1 : size; }
  int64_t out_count() const { return form == Form::from_real ? size / 2 + 1 : size; }
  DType in_dtype() const { return dtype(form != Form::from_real); }
  DType out_dtype() const { return dtype(form != Form::to_real); }
  int64_t in_bytes() const { return bytes_of(in_dtype(), in_count()); }
  int64_t out_bytes() const { return bytes_of(out_dtype(), out_count()); }

  bool has_no_prime_above(int64_t largest) const {
    int64_t rest = size;
    for (int64_t factor = 2; factor <= largest; ++factor) {
      while (rest % factor == 0) rest /= factor;
    }
    return rest == 1;
  }

  DType dtype(bool complex) const {
    return complex ? (precision == Reg::f32 ? DType::complex64 : DType::complex128)
                   : dtype_of(precision);
  }
};

// Each plans `batch` transforms, out of place, that may destroy their input. Threads share a plan.

// Both arrays must be aligned to 16 bytes. A `measured` plan is faster, but takes a few tenths of a
// second to find the first time.
using CpuFft = std::function<void(u8* in, u8* out)>;
CpuFft plan_cpu_fft(const Transform& transform, int64_t batch, bool measured = false);
// What that gives where there is no FFTW.
CpuFft plan_kissfft(const Transform& transform, int64_t batch);

using CudaFft = std::function<void(u8* in, u8* out, u8* work, void* stream)>;
CudaFft plan_cufft(const Transform& transform, int64_t batch, int64_t work_bytes);
void preload_cufft();

}  // namespace flowrun
