#pragma once

#include <tuple>

#include "kernels/fold/monoids.hpp"
#include "runtime/base/scratch.hpp"

namespace flowrun {

// Leaves side by side. Each of their members has an array of its own, so that adding a row to them
// fills vectors.
template <class Monoid>
class Lanes {
  using Leaf = typename Monoid::Leaf;

 public:
  static constexpr i64 kMost = 1024;

  FLOWRUN_INLINE Leaf operator[](i64 lane) const { return load(memory_.data(), lane); }

  FLOWRUN_INLINE void start(i64 count) {
    u8* memory = memory_.data();
#pragma GCC ivdep
    for (i64 lane = 0; lane < count; ++lane) store(memory, lane, Monoid::start());
  }

  // Lane k gets values[k * stride], of row `row + k * rows_apart`.
  FLOWRUN_INLINE void add(const typename Monoid::In* values, i64 count, i64 row, i64 stride = 1,
                          i64 rows_apart = 0) {
    u8* memory = memory_.data();
#pragma GCC ivdep
    for (i64 lane = 0; lane < count; ++lane) {
      store(
          memory, lane,
          monoid::add<Monoid>(load(memory, lane), values[lane * stride], row + lane * rows_apart));
    }
  }

 private:
  static constexpr i64 kPitch =
      kMost * 8 + 64;  // the extra line spreads arrays over a cache's sets

  template <class Visit>
  static FLOWRUN_INLINE void each_member(Leaf& leaf, Visit visit) {
    const auto each = [&](auto&... members) {
      i64 array = 0;
      (visit(members, array++ * kPitch), ...);
    };
    if constexpr (std::is_arithmetic_v<Leaf>) {
      each(leaf);
    } else if constexpr (requires { leaf.shifted; }) {
      each(leaf.shift, leaf.sum, leaf.squares, leaf.min, leaf.max, leaf.count, leaf.shifted);
    } else if constexpr (requires { leaf.squares; }) {
      each(leaf.shift, leaf.sum, leaf.squares, leaf.min, leaf.max);
    } else {
      auto& [first, second] = leaf;
      each(first, second);
    }
  }

  static FLOWRUN_INLINE Leaf load(const u8* memory, i64 lane) {
    Leaf leaf;
    each_member(leaf, [=]<class T>(T& member, i64 array) {
      member = reinterpret_cast<const T*>(memory + array)[lane];
    });
    return leaf;
  }

  static FLOWRUN_INLINE void store(u8* memory, i64 lane, Leaf leaf) {
    each_member(leaf, [=]<class T>(T& member, i64 array) {
      reinterpret_cast<T*>(memory + array)[lane] = member;
    });
  }

  Scratch<u8> memory_{7 * kPitch};
};

}  // namespace flowrun
