#include "runtime/base/dispatch.hpp"
#include "runtime/expr/cpu_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/expr/cpu_chains.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class D, size_t kVectors, class Operand>
HWY_INLINE void apply(Link::Form form, hn::Vec<D> (&results)[kVectors], Operand operand) {
  const auto each = [&](auto function) HWY_ATTR {
#pragma GCC unroll 16
    for (size_t v = 0; v < kVectors; ++v) results[v] = function(results[v], operand(v));
  };
  using V = hn::Vec<D>;
  using enum Link::Form;
  // clang-format off
  switch (form) {
    case add: return each([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    case mul: return each([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
    case sub: return each([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
    case sub_from: return each([](V a, V b) HWY_ATTR { return hn::Sub(b, a); });
    case div: return each([](V a, V b) HWY_ATTR { return hn::Div(a, b); });
    case div_into: return each([](V a, V b) HWY_ATTR { return hn::Div(b, a); });
    case square: return each([](V a, V) HWY_ATTR { return hn::Mul(a, a); });
    case neg: return each([](V a, V) HWY_ATTR { return hn::Neg(a); });
    case fabs: return each([](V a, V) HWY_ATTR { return hn::Abs(a); });
  }
  // clang-format on
}

// Takes blocks of so many vectors from `at` on, and returns where the last one ended.
template <size_t kVectors, class D, class T>
HWY_INLINE int chain_blocks(D d, T* out, const T* first, std::span<const Link> links,
                            const void* const* values, int at, int count) {
  // Without this, the memory would stand idle while the links are computed.
  constexpr size_t kAheadBytes = 4096;
  constexpr size_t kLanes = hn::MaxLanes(D{});
  constexpr int kBlock = kVectors * kLanes;
  for (; at + kBlock <= count; at += kBlock) {
    hn::Vec<D> results[kVectors];
#pragma GCC unroll 16
    for (size_t v = 0; v < kVectors; ++v) {
      results[v] = hn::LoadU(d, first + at + v * kLanes);
      __builtin_prefetch(reinterpret_cast<const u8*>(first + at + v * kLanes) + kAheadBytes);
    }
    for (const Link& link : links) {
      const T* others = static_cast<const T*>(values[link.operand]);
      if (link.is_constant) {
        apply<D>(link.form, results, [all = hn::Set(d, *others)](size_t) HWY_ATTR { return all; });
      } else {
        apply<D>(link.form, results,
                 [&](size_t v) HWY_ATTR { return hn::LoadU(d, others + at + v * kLanes); });
      }
    }
#pragma GCC unroll 16
    for (size_t v = 0; v < kVectors; ++v) hn::StoreU(results[v], d, out + at + v * kLanes);
  }
  return at;
}

// A block takes half of the registers, which hides each operation's latency.
template <class T>
void chain(void* out, const void* first, std::span<const Link> links, const void* const* values,
           int count) {
  constexpr size_t kVectors = HWY_TARGET == HWY_AVX3 ? 16 : 8;
  const hn::ScalableTag<T> d;
  auto* to = static_cast<T*>(out);
  const auto* from = static_cast<const T*>(first);
  int at = chain_blocks<kVectors>(d, to, from, links, values, 0, count);
  at = chain_blocks<2>(d, to, from, links, values, at, count);
  chain_blocks<1>(hn::CappedTag<T, 1>{}, to, from, links, values, at, count);
}

Chain pick_chain(Reg type) { return type == Reg::f32 ? chain<f32> : chain<f64>; }

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

Chain cpu_chain(Reg type) { return FLOWRUN_DISPATCH(pick_chain)(type); }

}  // namespace flowrun
#endif
