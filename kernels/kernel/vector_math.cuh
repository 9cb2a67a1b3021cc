// Lets GCC vectorise loops that call the C library's `float` functions. Single calls and a loop's
// last few go through the same routine, so a result doesn't depend on where a chunk ends. Functions
// such as powf and log2f are left alone, since callers count on their exact cases.
#if defined(__AVX2__) && defined(__GLIBC_PREREQ) && !defined(__clang__)
#if __GLIBC_PREREQ(2, 35)

namespace flowrun::vector_math {

using Four [[gnu::vector_size(16)]] = float;
using Eight [[gnu::vector_size(32)]] = float;

}  // namespace flowrun::vector_math

#define FLOWRUN_VECTORISED(name)                                                         \
  extern "C" [[gnu::simd("notinbranch")]] float name(float) noexcept;                    \
  namespace flowrun::vector_math {                                                       \
  Eight eight_##name(Eight) asm("_ZGVdN8v_" #name);                                      \
  Four four_##name(Four) asm("_ZGVbN4v_" #name);                                         \
  float one_##name(float) asm(#name);                                                    \
  Four four_##name(Four x) {                                                             \
    const Eight y = eight_##name(Eight{x[0], x[1], x[2], x[3], x[0], x[1], x[2], x[3]}); \
    return Four{y[0], y[1], y[2], y[3]};                                                 \
  }                                                                                      \
  float one_##name(float x) { return eight_##name(Eight{x, x, x, x, x, x, x, x})[0]; }   \
  }

// clang-format off
FLOWRUN_VECTORISED(sinf)  FLOWRUN_VECTORISED(asinf)  FLOWRUN_VECTORISED(sinhf)
FLOWRUN_VECTORISED(cosf)  FLOWRUN_VECTORISED(acosf)  FLOWRUN_VECTORISED(coshf)
FLOWRUN_VECTORISED(tanf)  FLOWRUN_VECTORISED(atanf)  FLOWRUN_VECTORISED(tanhf)
FLOWRUN_VECTORISED(expf)  FLOWRUN_VECTORISED(expm1f) FLOWRUN_VECTORISED(erff)
FLOWRUN_VECTORISED(logf)  FLOWRUN_VECTORISED(log1pf) FLOWRUN_VECTORISED(erfcf)
// clang-format on

#endif
#endif
