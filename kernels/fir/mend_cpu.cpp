#include "kernels/fir/mend_cpu.hpp"

#include "runtime/base/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fir/mend_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A vector's maximum may drop a NaN, so the outputs' share of the total is only that NaN.
template <class T>
Levels<T> measure(const T* in, const T* out, i64 size) {
  const hn::ScalableTag<T> d;
  constexpr i64 kLanes = hn::MaxLanes(d);
  auto total = hn::Zero(d);
  auto largest_in = total;
  auto largest_out = total;
  for (i64 k = 0; k < size; k += 2 * kLanes) {
    const auto magnitude = [&](const T* from, i64 half)
                               HWY_ATTR { return hn::Abs(hn::LoadU(d, from + k + half * kLanes)); };
    const auto nan_or_zero = hn::Mul(hn::Add(magnitude(out, 0), magnitude(out, 1)), hn::Zero(d));
    total = hn::Add(total, hn::Add(hn::Add(magnitude(in, 0), magnitude(in, 1)), nan_or_zero));
    largest_in = hn::Max(largest_in, hn::Max(magnitude(in, 0), magnitude(in, 1)));
    largest_out = hn::Max(largest_out, hn::Max(magnitude(out, 0), magnitude(out, 1)));
  }
  return {hn::GetLane(hn::SumOfLanes(d, total)), hn::GetLane(hn::MaxOfLanes(d, largest_in)),
          hn::GetLane(hn::MaxOfLanes(d, largest_out))};
}

template <class T>
bool reaches(const T* out, const T* in, std::span<const i32> places, const T* sizes, T least) {
  const hn::ScalableTag<T> d;
  constexpr i64 kLanes = hn::MaxLanes(d);
  constexpr i64 kVectors = 8;
  constexpr size_t kTapsBetweenTests = 4;
  static_assert(MendLoops<T>::kRun % (kVectors * kLanes) == 0);
  const auto enough = hn::Set(d, least);
  for (i64 first = 0; first < MendLoops<T>::kRun; first += kVectors * kLanes) {
    hn::Vec<decltype(d)> sums[kVectors];
#pragma GCC unroll 8
    for (i64 v = 0; v < kVectors; ++v) {
      const auto own = hn::Abs(hn::LoadU(d, out + first + v * kLanes));
      sums[v] = hn::IfThenZeroElse(hn::Lt(own, enough), own);
    }
    for (size_t k = 0;;) {
      auto lowest = sums[0];
#pragma GCC unroll 8
      for (const auto& sum : sums) lowest = hn::Min(lowest, sum);
      if (hn::AllFalse(d, hn::Lt(lowest, enough))) break;
      if (k == places.size()) return false;
      for (const size_t end = HWY_MIN(k + kTapsBetweenTests, places.size()); k < end; ++k) {
#pragma GCC unroll 8
        for (i64 v = 0; v < kVectors; ++v) {
          const auto x = hn::LoadU(d, in + places[k] + first + v * kLanes);
          sums[v] = hn::MulAdd(hn::Set(d, sizes[k]), hn::Abs(x), sums[v]);
        }
      }
    }
  }
  return true;
}

MendLoops<f32> float_loops() { return {measure<f32>, reaches<f32>}; }
MendLoops<f64> double_loops() { return {measure<f64>, reaches<f64>}; }

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

MendLoops<f32> mend_loops(f32) { return FLOWRUN_DISPATCH(float_loops)(); }
MendLoops<f64> mend_loops(f64) { return FLOWRUN_DISPATCH(double_loops)(); }

}  // namespace flowrun
#endif
