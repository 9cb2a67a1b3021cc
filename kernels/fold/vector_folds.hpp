// Folds of consecutive values. Highway includes this once for each of its targets.
#if defined(FLOWRUN_VECTOR_FOLDS) == defined(HWY_TARGET_TOGGLE)
#ifdef FLOWRUN_VECTOR_FOLDS
#undef FLOWRUN_VECTOR_FOLDS
#else
#define FLOWRUN_VECTOR_FOLDS
#endif

#include <hwy/highway.h>

#include <cmath>
#include <numeric>

#include "kernels/fold/monoids.hpp"
#include "runtime/base/range.hpp"

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Stats::add over whole vectors, from a finite `shift`. With `kSkipsNan`, a NaN is replaced by the
// shift, which changes no sum or extreme; without, it spoils the sum.
template <bool kSkipsNan, class T>
HWY_INLINE typename monoid::Stats<T>::Leaf add_vectors(const T* values, i64 count, T shift) {
  const hn::ScalableTag<T> d;
  const hn::ScalableTag<f64> wide;
  constexpr i64 kLanes = hn::MaxLanes(d);
  constexpr i64 kWideLanes = hn::MaxLanes(wide);
  auto least = hn::Set(d, shift);
  auto most = least;
  hn::Vec<decltype(wide)> sums[4]{hn::Zero(wide), hn::Zero(wide), hn::Zero(wide), hn::Zero(wide)};
  hn::Vec<decltype(wide)> squares[4]{hn::Zero(wide), hn::Zero(wide), hn::Zero(wide),
                                     hn::Zero(wide)};
  i64 numbers = kSkipsNan ? 0 : count;
  for (const T* next = values; next < values + count; next += 4 * kWideLanes) {
    T cleaned[4 * kWideLanes];
#pragma GCC unroll 4
    for (i64 k = 0; k < 4 * kWideLanes; k += kLanes) {
      auto x = hn::LoadU(d, next + k);
      if constexpr (kSkipsNan) {
        numbers += hn::CountTrue(d, hn::Eq(x, x));
        x = hn::IfThenElse(hn::Eq(x, x), x, hn::Set(d, shift));
        hn::StoreU(x, d, cleaned + k);
      }
      least = hn::Min(least, x);
      most = hn::Max(most, x);
    }
#pragma GCC unroll 4
    for (i64 v = 0; v < 4; ++v) {
      const auto x =
          hn::LoadU(hn::Rebind<T, decltype(wide)>{}, (kSkipsNan ? cleaned : next) + v * kWideLanes);
      auto distance = hn::Set(wide, shift);
      if constexpr (sizeof(T) == 8) {
        distance = hn::Sub(x, distance);
      } else {
        distance = hn::Sub(hn::PromoteTo(wide, x), distance);
      }
      sums[v] = hn::Add(sums[v], distance);
      squares[v] = hn::MulAdd(distance, distance, squares[v]);
    }
  }
  const auto total = [&](const auto& parts) HWY_ATTR {
    return hn::GetLane(
        hn::SumOfLanes(wide, hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3]))));
  };
  return {shift,
          total(sums),
          total(squares),
          hn::GetLane(hn::MinOfLanes(d, least)),
          hn::GetLane(hn::MaxOfLanes(d, most)),
          static_cast<i32>(numbers),
          true};
}

template <class T>
HWY_INLINE typename monoid::Stats<T>::Leaf stats_leaf(const T* values, i64 count) {
  using Stats = monoid::Stats<T>;
  const T* finite =
      std::find_if(values, values + count, [](T value) { return std::isfinite(value); });
  const i64 whole =
      finite == values + count ? 0 : round_down(count, 4 * hn::MaxLanes(hn::ScalableTag<f64>{}));
  typename Stats::Leaf leaf =
      whole == 0 ? Stats::start() : add_vectors<false>(values, whole, *finite);
  if (std::isnan(leaf.sum)) leaf = add_vectors<true>(values, whole, *finite);
  for (i64 k = whole; k < count; ++k) leaf = Stats::add(leaf, values[k]);
  return leaf;
}

template <class T>
HWY_INLINE typename monoid::WideStats<T>::Leaf wide_stats_leaf(const T* values, i64 count) {
  using Stats = monoid::WideStats<T>;
  constexpr i64 kLanes = 16;
  const i64 whole = round_down(count, kLanes);
  typename Stats::Leaf leaf = Stats::start();
  if (whole > 0) {
    leaf.shift = values[0];
    for (i64 k = 0; k < whole; ++k) {
      leaf.min = std::min(leaf.min, values[k]);
      leaf.max = std::max(leaf.max, values[k]);
    }
    f64 sums[kLanes]{};
    f64 squares[kLanes]{};
    for (i64 first = 0; first < whole; first += kLanes) {
#pragma GCC unroll 1
      for (i64 k = 0; k < kLanes; ++k) {
        const f64 away = Stats::distance(leaf.shift, values[first + k]);
        sums[k] += away;
        squares[k] += away * away;
      }
    }
    for (i64 k = 0; k < kLanes; ++k) {
      leaf.sum += sums[k];
      leaf.squares += squares[k];
    }
  }
  for (i64 k = whole; k < count; ++k) leaf = Stats::add(leaf, values[k]);
  return leaf;
}

// In the same order whatever the width of a vector.
template <class T>
HWY_INLINE f64 sum_of(const T* values, i64 count) {
  constexpr i64 kLanes = 32;
  f64 sum = 0;
  if (count >= kLanes) {
    f64 sums[kLanes];
    for (i64 k = 0; k < kLanes; ++k) sums[k] = values[k];
    for (i64 first = kLanes; first + kLanes <= count; first += kLanes) {
      for (i64 k = 0; k < kLanes; ++k) sums[k] += values[first + k];
    }
#pragma GCC unroll 5
    for (i64 half = kLanes / 2; half > 0; half /= 2) {
      for (i64 k = 0; k < half; ++k) sums[k] += sums[k + half];
    }
    sum += sums[0];
  }
  for (i64 k = count - count % kLanes; k < count; ++k) sum += values[k];
  return sum;
}

// Likewise. Four float32 can't overflow a float64, so those are scaled only once.
template <class T>
HWY_INLINE monoid::Scaled product_of(const T* values, i64 count) {
  using Product = monoid::Product<T>;
  constexpr i64 kLanes = 8;
  constexpr i64 kAtOnce = sizeof(T) == 4 ? 4 : 1;
  monoid::Scaled product = Product::start();
  const i64 whole = round_down(count, kLanes * kAtOnce);
  if (whole > 0) {
    f64 fractions[kLanes];
    i64 exponents[kLanes]{};
    std::fill_n(fractions, kLanes, 1);
    for (i64 first = 0; first < whole; first += kLanes * kAtOnce) {
#pragma GCC unroll 1
      for (i64 k = 0; k < kLanes; ++k) {
        f64 factor = 1;
        for (i64 row = 0; row < kAtOnce; ++row) factor *= values[first + row * kLanes + k];
        const monoid::Scaled next = monoid::Scaled{fractions[k], exponents[k]}.times(factor);
        fractions[k] = next.fraction;
        exponents[k] = next.exponent;
      }
    }
    product = product.times(std::accumulate(fractions, fractions + kLanes, 1.0, std::multiplies{}),
                            std::accumulate(exponents, exponents + kLanes, i64{}));
  }
  for (i64 k = whole; k < count; ++k) product = Product::add(product, values[k]);
  return product;
}

// NaN if there is one. The last vector overlaps the one before.
template <bool kLargest, class T>
HWY_INLINE T extreme_of(const T* values, i64 count) {
  using Extreme = monoid::Extreme<T, kLargest>;
  const hn::ScalableTag<T> d;
  constexpr i64 kLanes = hn::MaxLanes(d);
  if (count < kLanes) {
    T best = values[0];
    for (i64 k = 1; k < count; ++k) best = Extreme::add(best, values[k]);
    return best;
  }
  auto best = hn::LoadU(d, values + count - kLanes);
  auto ordered = hn::Eq(best, best);
  for (i64 k = 0; k + kLanes < count; k += kLanes) {
    const auto next = hn::LoadU(d, values + k);
    best = kLargest ? hn::Max(best, next) : hn::Min(best, next);
    ordered = hn::And(ordered, hn::Eq(next, next));
  }
  if (!hn::AllTrue(d, ordered)) return std::numeric_limits<T>::quiet_NaN();
  return hn::GetLane(kLargest ? hn::MaxOfLanes(d, best) : hn::MinOfLanes(d, best));
}

template <class T>
HWY_INLINE i64 first_greatest(const T* values, i64 count) {
  const hn::ScalableTag<T> d;
  constexpr i64 kLanes = hn::MaxLanes(d);
  const T greatest = extreme_of<true>(values, count);
  i64 k = 0;
  for (; k + kLanes <= count && !scalar::is_nan(greatest); k += kLanes) {
    const i64 lane = hn::FindFirstTrue(d, hn::Eq(hn::LoadU(d, values + k), hn::Set(d, greatest)));
    if (lane >= 0) return k + lane;
  }
  while (k + 1 < count && monoid::ArgMax<T>::beats(greatest, values[k])) ++k;
  return k;
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
