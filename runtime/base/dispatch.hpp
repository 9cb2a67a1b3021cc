#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

// FLOWRUN_DISPATCH(function) is the version of a function in HWY_NAMESPACE that suits this
// processor. Highway's own dispatch needs libhwy, which spends up to 10 ms timing its clock as it
// loads: half of a small job.
#if defined(__x86_64__)
#define FLOWRUN_DISPATCH(function)                                            \
  flowrun::best_of(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
                   HWY_CHOOSE_AVX3(function))
#else
#define FLOWRUN_DISPATCH(function) (&HWY_STATIC_DISPATCH(function))
#endif

namespace flowrun {

enum class Simd : std::uint8_t { baseline, avx2, avx512 };

// $FLOWRUN_SIMD may hold it down to `avx2` or `baseline`.
inline Simd best_simd() {
  static const Simd kBest = [] {
    const char* setting = std::getenv("FLOWRUN_SIMD");
    const std::string_view most = setting != nullptr ? setting : "";
#ifdef __x86_64__
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __builtin_cpu_supports("bmi2");
    const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512bw");
    if (avx2 && most != "baseline") return avx512 && most != "avx2" ? Simd::avx512 : Simd::avx2;
#endif
    return Simd::baseline;
  }();
  return kBest;
}

// A version is missing if the build's own target is already better.
template <class Function, class Avx2, class Avx512>
Function best_of(Function baseline, Avx2 avx2, Avx512 avx512) {
  const Function versions[]{baseline, avx2, avx512};
  const Function best = versions[static_cast<int>(best_simd())];
  return best != nullptr ? best : baseline;
}

}  // namespace flowrun
