#include "kernels/common/weighted_sum.hpp"
#include "runtime/base/dispatch.hpp"
#include "runtime/base/stop.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/weighted_sum.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kShortSum = 128;

// Several vectors at once, which hides the latency of their sums.
template <int kVectors, bool kPerElement, class D, class T>
HWY_INLINE void sum_vectors(D d, T* out, const T* in, std::span<const i64> offsets,
                            const T* weights, i64 row) {
  constexpr i64 kLanes = hn::MaxLanes(D{});
  hn::Vec<D> sums[kVectors];
#pragma GCC unroll 8
  for (auto& sum : sums) sum = hn::Zero(d);
  for (const i64 offset : offsets) {
#pragma GCC unroll 8
    for (i64 v = 0; v < kVectors; ++v) {
      const auto weight = kPerElement ? hn::LoadU(d, weights + v * kLanes) : hn::Set(d, *weights);
      sums[v] = hn::MulAdd(weight, hn::LoadU(d, in + offset + v * kLanes), sums[v]);
    }
    weights += kPerElement ? row : 1;
  }
#pragma GCC unroll 8
  for (i64 v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, out + v * kLanes);
}

// The halves of a long sum are summed apart, so its error grows only as the logarithm.
template <int kVectors, bool kPerElement, class D, class T>
void sum_halves(D d, T* out, const T* in, std::span<const i64> offsets, const T* weights, i64 row) {
  if (offsets.size() <= kShortSum)
    return sum_vectors<kVectors, kPerElement>(d, out, in, offsets, weights, row);
  constexpr i64 kWidth = kVectors * hn::MaxLanes(D{});
  const i64 half = std::ssize(offsets) / 2;
  T later[kWidth];
  sum_halves<kVectors, kPerElement>(d, out, in, offsets.first(half), weights, row);
  sum_halves<kVectors, kPerElement>(d, later, in, offsets.subspan(half),
                                    weights + half * (kPerElement ? row : 1), row);
  for (i64 k = 0; k < kWidth; ++k) out[k] += later[k];
}

template <bool kPerElement, class T>
HWY_INLINE void sum_all(T* out, i64 count, const T* in, std::span<const i64> offsets,
                        const T* weights, i64 row) {
  const auto cover = [&]<int kVectors, class D>(D d) HWY_ATTR {
    constexpr i64 kWidth = kVectors * hn::MaxLanes(D{});
    if (count < kWidth) return false;
    // The last group overlaps the one before, so there is no remainder.
    for (i64 next = 0; next < count; next += kWidth) {
      const i64 j = HWY_MIN(next, count - kWidth);
      const T* own = weights + (kPerElement ? j : 0);
      if (offsets.size() <= kShortSum) {
        sum_vectors<kVectors, kPerElement>(d, out + j, in + j, offsets, own, row);
      } else {
        throw_if_stopping();
        sum_halves<kVectors, kPerElement>(d, out + j, in + j, offsets, own, row);
      }
    }
    return true;
  };
  if (cover.template operator()<8>(hn::ScalableTag<T>{})) return;
  if (cover.template operator()<1>(hn::ScalableTag<T>{})) return;
  cover.template operator()<1>(hn::CappedTag<T, 1>{});
}

void sum_floats(f32* out, i64 count, const f32* in, std::span<const i64> offsets,
                const f32* weights, i64 row) {
  row > 0 ? sum_all<true>(out, count, in, offsets, weights, row)
          : sum_all<false>(out, count, in, offsets, weights, row);
}

void sum_doubles(f64* out, i64 count, const f64* in, std::span<const i64> offsets,
                 const f64* weights, i64 row) {
  row > 0 ? sum_all<true>(out, count, in, offsets, weights, row)
          : sum_all<false>(out, count, in, offsets, weights, row);
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

void weighted_sum(f32* out, i64 count, const f32* in, std::span<const i64> offsets,
                  const f32* weights, i64 row) {
  FLOWRUN_DISPATCH(sum_floats)(out, count, in, offsets, weights, row);
}
void weighted_sum(f64* out, i64 count, const f64* in, std::span<const i64> offsets,
                  const f64* weights, i64 row) {
  FLOWRUN_DISPATCH(sum_doubles)(out, count, in, offsets, weights, row);
}

}  // namespace flowrun
#endif
