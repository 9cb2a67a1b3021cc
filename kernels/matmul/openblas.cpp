#include <cblas.h>

#include <array>
#include <complex>
#include <memory>
#include <mutex>

#include "kernels/matmul/gemm.hpp"
#include "runtime/base/dispatch.hpp"
#include "runtime/base/library.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/expr/codec.hpp"

namespace flowrun {
namespace {

const Library& openblas() {
  static const Library kLibrary{kOpenBlas};
  return kLibrary;
}

// Chunks already fill the cores. The setting is the whole process's, and a host program may use
// OpenBLAS too, so the last user puts it back.
class OneThread {
 public:
  OneThread() {
    const std::scoped_lock lock{mutex};
    if (users++ == 0) before = FLOWRUN_SYMBOL(openblas(), openblas_get_num_threads)();
    set_(1);
  }
  OneThread(const OneThread&) = delete;
  ~OneThread() {
    const std::scoped_lock lock{mutex};
    if (--users == 0) set_(before);
  }

 private:
  static inline std::mutex mutex;
  static inline int users = 0;
  static inline int before = 1;
  void (*set_)(int) = FLOWRUN_SYMBOL(openblas(), openblas_set_num_threads);
};

template <class T>
struct Matrix {
  T* data;
  int64_t pitch;  // elements from one row to the next
};

template <class T>
class Blas {
 public:
  explicit Blas(const std::string& prefix)
      : gemm_{openblas().symbol<decltype(gemm_)>(prefix + "gemm")},
        gemv_{openblas().symbol<decltype(gemv_)>(prefix + "gemv")} {}

  // gemm would first copy the matrix that meets a vector.
  void multiply(const Product& size, Matrix<const T> a, Matrix<const T> b, Matrix<T> c) const {
    const T one = 1;
    const T keep = size.adds ? 1 : 0;
    const auto i = [](int64_t count) { return static_cast<blasint>(count); };
    if (size.n > 1 && size.m > 1) {
      return gemm_(CblasRowMajor, size.a_is_transposed ? CblasTrans : CblasNoTrans, CblasNoTrans,
                   i(size.m), i(size.n), i(size.k), pass(one), a.data, i(a.pitch), b.data,
                   i(b.pitch), pass(keep), c.data, i(c.pitch));
    }
    // Some versions of gemv scale what the result held by zero, which keeps a NaN.
    const int64_t apart = size.n == 1 ? c.pitch : 1;
    for (int64_t k = 0; k < size.m * size.n && !size.adds; ++k) c.data[k * apart] = 0;
    if (size.n == 1 && size.a_is_transposed) {
      gemv_(CblasRowMajor, CblasTrans, i(size.k), i(size.m), pass(one), a.data, i(a.pitch), b.data,
            i(b.pitch), pass(one), c.data, i(apart));
    } else if (size.n == 1) {
      gemv_(CblasRowMajor, CblasNoTrans, i(size.m), i(size.k), pass(one), a.data, i(a.pitch),
            b.data, i(b.pitch), pass(one), c.data, i(apart));
    } else {
      gemv_(CblasRowMajor, CblasTrans, i(size.k), i(size.n), pass(one), b.data, i(b.pitch), a.data,
            1, pass(one), c.data, 1);
    }
  }

 private:
  // The complex functions take their scalars by address.
  using Scalar = std::conditional_t<std::is_floating_point_v<T>, T, const T*>;
  static Scalar pass(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      return value;
    } else {
      return &value;
    }
  }

  void (*gemm_)(CBLAS_ORDER, CBLAS_TRANSPOSE, CBLAS_TRANSPOSE, blasint, blasint, blasint, Scalar,
                const T*, blasint, const T*, blasint, Scalar, T*, blasint);
  void (*gemv_)(CBLAS_ORDER, CBLAS_TRANSPOSE, blasint, blasint, Scalar, const T*, blasint, const T*,
                blasint, Scalar, T*, blasint);
  std::shared_ptr<OneThread> one_thread_ = std::make_shared<OneThread>();
};

template <class Codec>
Matrix<const f32> widen(Matrix<const u16> from, int64_t rows, int64_t columns, f32* to) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      to[row * columns + column] = Codec::decode(from.data[row * from.pitch + column]);
  }
  return {to, columns};
}

// OpenBLAS has no 16-bit floats, so they are widened in blocks that stay in the cache.
template <class Codec>
void multiply_halves(const Blas<f32>& blas, const Product& whole, const u16* a, const u16* b,
                     f32* c) {
  constexpr int64_t kSide = 512;
  constexpr int64_t kDepth = 256;
  const Scratch<f32> left(kSide * kDepth);
  const Scratch<f32> right(kSide * kDepth);
  for (int64_t inner = 0; inner < whole.k; inner += kDepth) {
    Product block{0, std::min(kDepth, whole.k - inner), 0};
    block.adds = whole.adds || inner > 0;
    block.a_is_transposed = whole.a_is_transposed;
    for (int64_t column = 0; column < whole.n; column += kSide) {
      block.n = std::min(kSide, whole.n - column);
      const Matrix<const f32> wide = widen<Codec>({b + inner * whole.pitch + column, whole.pitch},
                                                  block.k, block.n, right.data());
      for (int64_t row = 0; row < whole.m; row += kSide) {
        block.m = std::min(kSide, whole.m - row);
        const Matrix<const f32> tall =
            whole.a_is_transposed
                ? widen<Codec>({a + inner * whole.m + row, whole.m}, block.k, block.m, left.data())
                : widen<Codec>({a + row * whole.k + inner, whole.k}, block.m, block.k, left.data());
        blas.multiply(block, tall, wide, {c + row * whole.pitch + column, whole.pitch});
      }
    }
  }
}

// A call to the library would take longer than the product.
template <int kColumns, class T>
void multiply_tiny(const Product& size, const T* a, const T* b, T* c) {
  for (int64_t row = 0; row < size.m; ++row) {
    std::array<T, kColumns> sums{};
    for (int64_t inner = 0; inner < size.k; ++inner) {
      for (int column = 0; column < kColumns; ++column)
        sums[column] += a[row * size.k + inner] * b[inner * size.pitch + column];
    }
    std::ranges::copy(sums, c + row * size.pitch);
  }
}

template <class T>
void multiply_whole(const Blas<T>& blas, const Product& size, const T* a, const T* b, T* c) {
  if constexpr (std::is_floating_point_v<T>) {
    static constexpr std::array kTiny{multiply_tiny<1, T>, multiply_tiny<2, T>, multiply_tiny<3, T>,
                                      multiply_tiny<4, T>};
    if (size.m * size.k <= 64 && size.n <= std::ssize(kTiny) && !size.adds && !size.a_is_transposed)
      return kTiny[size.n - 1](size, a, b, c);
  }
  blas.multiply(size, {a, size.a_is_transposed ? size.m : size.k}, {b, size.pitch},
                {c, size.pitch});
}

template <class In, class Out>
Gemm one_by_one(const char* prefix,
                void (*multiply)(const Blas<Out>&, const Product&, const In*, const In*, Out*)) {
  return [blas = Blas<Out>{prefix}, multiply](Product all, u8*, void*) {
    all.pitch = std::max(all.pitch, all.n);
    for (int64_t k = 0; k < all.count; ++k) {
      multiply(blas, all, reinterpret_cast<const In*>(all.a) + k * all.a_step,
               reinterpret_cast<const In*>(all.b) + k * all.b_step,
               reinterpret_cast<Out*>(all.c) + k * all.m * all.n);
    }
  };
}

}  // namespace

// OpenBLAS picks its kernels by the processor's model, and slow ones if that is newer than itself.
// It also starts threads as it loads, which nothing here would use.
void advise_openblas() {
  if (best_simd() != Simd::baseline)
    setenv("OPENBLAS_CORETYPE", best_simd() == Simd::avx512 ? "SkylakeX" : "Haswell", 0);
  setenv("OPENBLAS_NUM_THREADS", "1", 0);
}

Gemm openblas_gemm(Arithmetic arithmetic) {
  switch (arithmetic.dtype) {
    case DType::float16:
      return one_by_one("cblas_s", multiply_halves<codec::float16>);
    case DType::bfloat16:
      return one_by_one("cblas_s", multiply_halves<codec::bfloat16>);
    case DType::float32:
      return one_by_one("cblas_s", multiply_whole<f32>);
    case DType::float64:
      return one_by_one("cblas_d", multiply_whole<f64>);
    case DType::complex64:
      return one_by_one("cblas_c", multiply_whole<std::complex<f32>>);
    default:
      return one_by_one("cblas_z", multiply_whole<std::complex<f64>>);
  }
}

}  // namespace flowrun
