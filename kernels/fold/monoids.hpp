// What folds compute, for both devices. NVRTC compiles this file too, so it includes nothing there.
//
// A monoid adds a run of values to a cheap `Leaf`, closes that into a `Partial`, merges partials in
// order, and finishes the last one into its `Out`.
#pragma once

#ifndef __CUDACC_RTC__
#include "runtime/expr/codec.hpp"
#endif

namespace flowrun::monoid {

template <class T>
FLOWRUN_INLINE T infinity() {
  return T(scalar::bit_cast<f32>(0x7f800000));
}

// So that results have the same bits whichever NaN arose.
template <class T>
FLOWRUN_INLINE T canonical(T value) {
  if constexpr (scalar::kIsFloat<T>)
    // NOLINTNEXTLINE(misc-redundant-expression)
    return value == value ? value : T(scalar::bit_cast<f32>(0x7fc00000));
  return value;
}

// The parts of a monoid whose three types are one.
template <class T, class Accumulator>
struct Simple {
  using In = T;
  using Leaf = Accumulator;
  using Partial = Accumulator;
  using Out = Accumulator;
  static FLOWRUN_INLINE Partial close(Leaf leaf, i64) { return leaf; }
  static FLOWRUN_INLINE Out finish(Partial partial, u64&) { return canonical(partial); }
};

template <class T, class Accumulator>
struct Sum : Simple<T, Accumulator> {
  static FLOWRUN_INLINE Accumulator start() { return 0; }
  static FLOWRUN_INLINE Accumulator add(Accumulator sum, T value) {
    return sum + Accumulator(value);
  }
  static FLOWRUN_INLINE Accumulator merge(Accumulator a, Accumulator b) { return a + b; }
};

// In 128 bits, so only a result that is itself too large is an overflow.
template <class T>
struct ExactSum {
  struct Halves {
    i64 low, high;  // sums of the values' lower and upper 32 bits
  };
  struct Wide {
    u64 low;
    i64 high;
  };
  using In = T;
  using Leaf = Halves;
  using Partial = Wide;
  using Out = i64;

  static FLOWRUN_INLINE Leaf start() { return {0, 0}; }
  static FLOWRUN_INLINE Leaf add(Leaf sum, T value) {
    if constexpr (sizeof(T) == 4) return {sum.low + value, sum.high};
    return {sum.low + i64(u32(value)), sum.high + (i64(value) >> 32)};
  }
  static FLOWRUN_INLINE Partial merge(Partial a, Partial b) {
    const u64 low = a.low + b.low;
    return {low, a.high + b.high + i64(low < a.low)};
  }
  static FLOWRUN_INLINE Partial close(Leaf sum, i64) {
    return merge({u64(sum.low), sum.low >> 63}, {u64(sum.high) << 32, sum.high >> 32});
  }
  static FLOWRUN_INLINE Out finish(Partial sum, u64& overflow) {
    overflow |= u64(sum.high != i64(sum.low) >> 63);
    return i64(sum.low);
  }
};

template <class T>
struct Mean : Sum<T, f64> {
  struct Partial {
    f64 sum, count;
  };
  static FLOWRUN_INLINE Partial close(f64 sum, i64 count) { return {sum, f64(count)}; }
  static FLOWRUN_INLINE Partial merge(Partial a, Partial b) {
    return {a.sum + b.sum, a.count + b.count};
  }
  static FLOWRUN_INLINE f64 finish(Partial all, u64&) { return canonical(all.sum / all.count); }
};

// fraction * 2^exponent, so that no part of a product overflows unless the whole does.
struct Scaled {
  f64 fraction;
  i64 exponent;

  FLOWRUN_INLINE Scaled times(f64 factor, i64 more = 0) const {
    constexpr u64 kField = u64{0x7ff} << 52;
    const u64 bits = scalar::bit_cast<u64>(fraction * factor);
    const i64 own = i64((bits & kField) >> 52);
    const i64 moved = own != 0 && own != 0x7ff ? own - 1022 : 0;
    return {scalar::bit_cast<f64>(bits - (u64(moved) << 52)), exponent + more + moved};
  }
  FLOWRUN_INLINE f64 value() const {
    const i64 all = scalar::max(scalar::min(exponent, 2040L), -2040L);
    return canonical(fraction * power(all / 2) * power(all - all / 2));
  }
  static FLOWRUN_INLINE f64 power(i64 of_two) {
    return scalar::bit_cast<f64>(u64(of_two + 1023) << 52);
  }
};

struct FloatProduct {
  f64 value;
  Scaled scaled;  // for a scan to go on from
};

template <class T>
struct Product : Simple<T, Scaled> {
  using Out = FloatProduct;
  static FLOWRUN_INLINE Scaled start() { return {0.5, 1}; }
  static FLOWRUN_INLINE Scaled add(Scaled product, T value) { return product.times(value); }
  static FLOWRUN_INLINE Scaled merge(Scaled a, Scaled b) { return a.times(b.fraction, b.exponent); }
  static FLOWRUN_INLINE Out finish(Scaled all, u64&) { return {all.value(), all}; }
};

// A wrapped product is off by at least 2^64, far more than its estimate. That is NaN only if it
// overflowed and then met a zero.
template <class T>
struct ExactProduct {
  struct Leaf {
    u64 wrapped;
    f64 estimate;
  };
  using In = T;
  using Partial = Leaf;
  using Out = u64;

  static FLOWRUN_INLINE Leaf start() { return {1, 1}; }
  static FLOWRUN_INLINE Leaf merge(Leaf a, Leaf b) {
    return {a.wrapped * b.wrapped, a.estimate * b.estimate};
  }
  static FLOWRUN_INLINE Leaf add(Leaf product, T value) {
    return merge(product, {u64(value), f64(value)});
  }
  static FLOWRUN_INLINE Partial close(Leaf leaf, i64) { return leaf; }
  static FLOWRUN_INLINE Out finish(Partial all, u64& overflow) {
    overflow |= u64(T(-1) < T(1) && scalar::fabs(all.estimate - f64(i64(all.wrapped))) > 0x1p62);
    return all.wrapped;
  }
};

template <class T, bool kLargest>
struct Extreme : Simple<T, T> {
  static FLOWRUN_INLINE T start() {
    if constexpr (scalar::kIsFloat<T>) {
      return kLargest ? -infinity<T>() : infinity<T>();
    } else {
      constexpr T kLeast = T(-1) < T(1) ? T(u64{1} << (8 * sizeof(T) - 1)) : T(0);
      return kLargest ? kLeast : T(~kLeast);
    }
  }
  static FLOWRUN_INLINE T merge(T a, T b) {
    return kLargest ? scalar::max(a, b) : scalar::min(a, b);
  }
  static FLOWRUN_INLINE T add(T a, T b) { return merge(a, b); }
};

// The record of `stats`.
template <class Extreme>
struct Summary {
  f64 count, nan_count;
  Extreme min, max;
  f64 mean, std;
};

struct Spread {
  f64 nan_count, count, variance;
};

// A leaf sums distances from its first finite value, which lies near enough to its mean that
// nothing cancels. Partials hold centred moments.
template <class T>
struct Stats {
  struct Leaf {
    f64 shift, sum, squares;
    T min, max;
    i32 count;  // of values that aren't NaN
    i32 shifted;
  };
  struct Partial {
    f64 count, nan_count, min, max, sum, spread;
  };
  using Out = Summary<f64>;
  using In = T;

  static FLOWRUN_INLINE Leaf start() { return {0, 0, 0, infinity<T>(), -infinity<T>(), 0, 0}; }
  static FLOWRUN_INLINE Leaf add(Leaf leaf, T value) {
    // NOLINTNEXTLINE(misc-redundant-expression)
    const bool counts = value == value;
    const i32 shifts = i32(leaf.shifted == 0) & i32(value - value == 0);
    const f64 shift = shifts != 0 ? f64(value) : leaf.shift;
    const f64 distance = counts ? f64(value) - shift : 0;
    return {shift,
            leaf.sum + distance,
            leaf.squares + distance * distance,
            value < leaf.min ? value : leaf.min,
            value > leaf.max ? value : leaf.max,
            leaf.count + i32(counts),
            leaf.shifted | shifts};
  }
  static FLOWRUN_INLINE Partial close(Leaf leaf, i64 values) {
    const f64 count = leaf.count;
    const f64 spread =
        leaf.count == 0 ? 0 : scalar::max(leaf.squares - leaf.sum * (leaf.sum / count), 0.0);
    return {count, f64(values) - count, leaf.min, leaf.max, leaf.sum + count * leaf.shift, spread};
  }
  static FLOWRUN_INLINE Partial merge(Partial a, Partial b) {
    const f64 count = a.count + b.count;
    const f64 gap = a.count == 0 || b.count == 0 ? 0 : b.sum / b.count - a.sum / a.count;
    const f64 between = gap == 0 ? 0 : gap * gap * (a.count / count) * b.count;
    return {count,
            a.nan_count + b.nan_count,
            scalar::min(a.min, b.min),
            scalar::max(a.max, b.max),
            a.sum + b.sum,
            a.spread + b.spread + between};
  }
  static FLOWRUN_INLINE Out finish(Partial all, u64&) {
    const f64 mean = canonical(all.sum / all.count);
    const bool empty = all.count == 0;
    return {
        all.count + all.nan_count, all.nan_count, empty ? mean : all.min,
        empty ? mean : all.max,    mean,          canonical(scalar::sqrt(all.spread / all.count))};
  }
};

template <class T>
struct Variance : Stats<T> {
  using Out = Spread;
  static FLOWRUN_INLINE Out finish(typename Stats<T>::Partial all, u64&) {
    return {all.nan_count, all.count, canonical(all.spread / all.count)};
  }
};

// The same for integers that float64 would round. They are subtracted first, and a partial's sum is
// of distances above its least value.
template <class T>
struct WideStats {
  struct Leaf {
    T shift, min, max;
    f64 sum, squares;
  };
  struct Partial {
    T min, max;
    f64 count, sum, spread;
  };
  using Out = Summary<T>;
  using In = T;

  static FLOWRUN_INLINE f64 distance(T from, T to) {
    const f64 size = f64(u64(scalar::max(from, to)) - u64(scalar::min(from, to)));
    return to < from ? -size : size;
  }
  static FLOWRUN_INLINE Leaf start() {
    return {0, Extreme<T, false>::start(), Extreme<T, true>::start(), 0, 0};
  }
  static FLOWRUN_INLINE Leaf add(Leaf leaf, T value) {
    const T shift = leaf.max < leaf.min ? value : leaf.shift;
    const f64 away = distance(shift, value);
    return {shift, scalar::min(leaf.min, value), scalar::max(leaf.max, value), leaf.sum + away,
            leaf.squares + away * away};
  }
  static FLOWRUN_INLINE Partial close(Leaf leaf, i64 values) {
    const f64 count = f64(values);
    const f64 spread =
        values == 0 ? 0 : scalar::max(leaf.squares - leaf.sum * (leaf.sum / count), 0.0);
    return {leaf.min, leaf.max, count, leaf.sum + count * distance(leaf.min, leaf.shift), spread};
  }
  static FLOWRUN_INLINE Partial merge(Partial a, Partial b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const T least = scalar::min(a.min, b.min);
    const f64 count = a.count + b.count;
    const f64 gap = distance(a.min, b.min) + (b.sum / b.count - a.sum / a.count);
    const f64 raised = a.count * distance(least, a.min) + b.count * distance(least, b.min);
    return {least, scalar::max(a.max, b.max), count, a.sum + b.sum + raised,
            a.spread + b.spread + gap * gap * (a.count / count) * b.count};
  }
  static FLOWRUN_INLINE Out finish(Partial all, u64&) {
    const bool empty = all.count == 0;
    return {all.count,
            0,
            empty ? 0 : all.min,
            empty ? 0 : all.max,
            canonical((f64(all.min) * all.count + all.sum) / all.count),
            canonical(scalar::sqrt(all.spread / all.count))};
  }
};

template <class T>
struct WideVariance : WideStats<T> {
  using Out = Spread;
  static FLOWRUN_INLINE Out finish(typename WideStats<T>::Partial all, u64&) {
    return {0, all.count, canonical(all.spread / all.count)};
  }
};

// The first row that holds a NaN, or else the greatest value; -1 if there is no row.
template <class T>
struct ArgMax {
  struct Leaf {
    T value;
    i64 row;
  };
  using In = T;
  using Partial = Leaf;
  using Out = i64;

  static FLOWRUN_INLINE bool beats(T a, T b) {
    return a > b || (scalar::is_nan(a) && !scalar::is_nan(b));
  }
  static FLOWRUN_INLINE Leaf start() { return {0, -1}; }
  static FLOWRUN_INLINE Leaf add(Leaf best, T value, i64 row) {
    return best.row < 0 || beats(value, best.value) ? Leaf{value, row} : best;
  }
  static FLOWRUN_INLINE Partial close(Leaf leaf, i64) { return leaf; }
  static FLOWRUN_INLINE Partial merge(Partial a, Partial b) {
    if (a.row < 0 || b.row < 0) return a.row < 0 ? b : a;
    return a.row < b.row ? add(a, b.value, b.row) : add(b, a.value, a.row);
  }
  static FLOWRUN_INLINE Out finish(Partial best, u64&) { return best.row; }
};

// Rows are added in their order, and a monoid may want to know them.
template <class Monoid>
FLOWRUN_INLINE typename Monoid::Leaf add(typename Monoid::Leaf leaf, typename Monoid::In value,
                                         i64 row) {
  if constexpr (requires { leaf.row; }) {
    return Monoid::add(leaf, value, row);
  } else {
    return Monoid::add(leaf, value);
  }
}

// How a fold cuts its input, seen as rows of `columns` values, into pieces. Every `period` rows the
// pieces start afresh. A piece's leaves are merged along a binary tree.
struct Pieces {
  i64 columns;
  i64 rows_per_frame;
  i64 period;
  i64 piece_rows;
  i64 leaf_rows;

  FLOWRUN_INLINE i64 per_period() const { return (period + piece_rows - 1) / piece_rows; }
  FLOWRUN_INLINE i64 first_row(i64 piece) const {
    return piece / per_period() * period + piece % per_period() * piece_rows;
  }
  FLOWRUN_INLINE i64 piece_of(i64 row) const {
    return row / period * per_period() + row % period / piece_rows;
  }
  FLOWRUN_INLINE i64 end_row(i64 piece, i64 frames) const {
    const i64 period_end = (piece / per_period() + 1) * period;
    return scalar::min(scalar::min(first_row(piece) + piece_rows, period_end),
                       frames * rows_per_frame);
  }
};

}  // namespace flowrun::monoid
