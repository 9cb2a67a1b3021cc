// cuBLAS through its Lt interface, which takes the stream and the workspace with each call and
// allocates none of its own.
#include <flowrun/errors.hpp>

#include "kernels/matmul/gemm.hpp"

#ifdef FLOWRUN_CUDA_ROOT
#include <cublasLt.h>
#include <fmt/format.h>

#include <array>
#include <bit>
#include <memory>

#include "runtime/device/cuda/toolkit.hpp"

#define FLOWRUN_CUBLAS(name, ...) check(FLOWRUN_SYMBOL(cublas(), name)(__VA_ARGS__))

namespace flowrun {
namespace {

const Library& cublas() {
  static const Library kLibrary{kCublas};
  return kLibrary;
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw DeviceError{
      fmt::format("cuBLAS failed: {}", FLOWRUN_SYMBOL(cublas(), cublasLtGetStatusString)(status))};
}

cudaDataType type_of(DType dtype) {
  if (is_complex(dtype)) return dtype == DType::complex64 ? CUDA_C_32F : CUDA_C_64F;
  if (dtype == DType::float16) return CUDA_R_16F;
  if (dtype == DType::bfloat16) return CUDA_R_16BF;
  return dtype == DType::float32 ? CUDA_R_32F : CUDA_R_64F;
}

// cuBLAS is column-major, so it sees each matrix transposed.
cublasLtMatrixLayoutOpaque_t layout_of(DType dtype, int64_t rows, int64_t columns, int32_t count,
                                       int64_t step) {
  cublasLtMatrixLayoutOpaque_t layout{};
  FLOWRUN_CUBLAS(cublasLtMatrixLayoutInit_internal, &layout, sizeof layout, type_of(dtype), columns,
                 rows, columns);
  if (count == 1) return layout;
  FLOWRUN_CUBLAS(cublasLtMatrixLayoutSetAttribute, &layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                 &count, sizeof count);
  FLOWRUN_CUBLAS(cublasLtMatrixLayoutSetAttribute, &layout,
                 CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &step, sizeof step);
  return layout;
}

class Multiplier {
 public:
  Multiplier(Arithmetic arithmetic, int64_t work_bytes)
      : arithmetic_{arithmetic}, work_bytes_{static_cast<size_t>(work_bytes)} {
    const cublasComputeType_t compute = is_double()       ? CUBLAS_COMPUTE_64F
                                        : arithmetic.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                          : CUBLAS_COMPUTE_32F;
    FLOWRUN_CUBLAS(cublasLtMatmulDescInit_internal, &operation_, sizeof operation_, compute,
                   type_of(arithmetic.sums()));
    FLOWRUN_CUBLAS(cublasLtCreate, &handle_);
  }
  Multiplier(const Multiplier&) = delete;
  ~Multiplier() { destroy_(handle_); }

  void multiply(const Product& product, u8* work, void* stream) {
    const auto count = static_cast<int32_t>(product.count);
    auto operation = operation_;
    auto a = layout_of(arithmetic_.dtype, product.m, product.k, count, product.a_step);
    if (product.a_is_transposed) {
      const cublasOperation_t transpose = CUBLAS_OP_T;  // `a` is cuBLAS's second factor
      FLOWRUN_CUBLAS(cublasLtMatmulDescSetAttribute, &operation, CUBLASLT_MATMUL_DESC_TRANSB,
                     &transpose, sizeof transpose);
      a = layout_of(arithmetic_.dtype, product.k, product.m, count, product.a_step);
    }
    auto b = layout_of(arithmetic_.dtype, product.k, product.n, count, product.b_step);
    auto c = layout_of(arithmetic_.sums(), product.m, product.n, count, product.m * product.n);
    auto limits = limits_of(product);
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    FLOWRUN_CUBLAS(cublasLtMatmulAlgoGetHeuristic, handle_, &operation, &b, &a, &c, &c, &limits, 1,
                   &best, &found);
    if (product.c == nullptr) return;
    if (found == 0) check(CUBLAS_STATUS_NOT_SUPPORTED);
    FLOWRUN_CUBLAS(cublasLtMatmul, handle_, &operation, scalar(true), product.b, &b, product.a, &a,
                   scalar(product.adds), product.c, &c, product.c, &c, &best.algo, work,
                   work_bytes_, static_cast<cudaStream_t>(stream));
  }

 private:
  bool is_double() const {
    return info(arithmetic_.dtype).bits / parts_of(arithmetic_.dtype) == 64;
  }

  // One or zero, with an imaginary part for the types that read one.
  const void* scalar(bool one) const {
    alignas(16) static constexpr std::array<f32, 4> kSingles{0, 0, 1, 0};
    alignas(16) static constexpr std::array<f64, 4> kDoubles{0, 0, 1, 0};
    const size_t at = one ? 2 : 0;
    return is_double() ? static_cast<const void*>(&kDoubles[at]) : &kSingles[at];
  }

  cublasLtMatmulPreferenceOpaque_t limits_of(const Product& product) const {
    cublasLtMatmulPreferenceOpaque_t limits{};
    FLOWRUN_CUBLAS(cublasLtMatmulPreferenceInit_internal, &limits, sizeof limits);
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t which, auto value) {
      FLOWRUN_CUBLAS(cublasLtMatmulPreferenceSetAttribute, &limits, which, &value, sizeof value);
    };
    const auto alignment = [](const u8* data) {
      return uint32_t{1} << std::countr_zero(reinterpret_cast<std::uintptr_t>(data) | 256U);
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, work_bytes_);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(product.b));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(product.a));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(product.c));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(product.c));
    return limits;
  }

  decltype(&cublasLtDestroy) destroy_ = FLOWRUN_SYMBOL(cublas(), cublasLtDestroy);
  Arithmetic arithmetic_;
  size_t work_bytes_;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtHandle_t handle_ = nullptr;
};

}  // namespace

void preload_cublas() { cublas(); }

Gemm cublas_gemm(Arithmetic arithmetic, int64_t work_bytes) {
  return std::bind_front(&Multiplier::multiply,
                         std::make_shared<Multiplier>(arithmetic, work_bytes));
}

}  // namespace flowrun
#else
namespace flowrun {

void preload_cublas() {}

Gemm cublas_gemm(Arithmetic, int64_t) {
  throw DeviceError{"flowrun was built without the CUDA toolkit"};
}

}  // namespace flowrun
#endif
