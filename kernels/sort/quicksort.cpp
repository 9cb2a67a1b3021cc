#include "kernels/sort/quicksort.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/base/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sort/quicksort.cpp"
#include <hwy/foreach_target.h>
// These come after foreach_target.h, which includes this file once for each instruction set.
#include <hwy/contrib/sort/traits-inl.h>
#include <hwy/contrib/sort/traits128-inl.h>
#include <hwy/contrib/sort/vqsort-inl.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::sort::HWY_NAMESPACE {

template <class Item>
void sort_items(Item* items, i64 count) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  std::sort(items, items + count);
#else
  namespace hn = hwy::HWY_NAMESPACE;
  using Lane = std::conditional_t<sizeof(Item) == 4, u32, u64>;
  using Traits =
      std::conditional_t<sizeof(Item) == 16, hn::detail::Traits128<hn::detail::OrderAscending128>,
                         hn::detail::TraitsLane<hn::detail::OrderAscending<Lane>>>;
  HWY_ALIGN Lane buffer[1024];
  hn::Sort(hn::SortTag<Lane>{}, hn::detail::SharedTraits<Traits>{}, reinterpret_cast<Lane*>(items),
           count * sizeof(Item) / sizeof(Lane), buffer);
#endif
}

void sort32(u32* items, i64 count) { sort_items(items, count); }
void sort64(u64* items, i64 count) { sort_items(items, count); }
void sort128(u128* items, i64 count) { sort_items(items, count); }

}  // namespace flowrun::sort::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#if HWY_MAJOR == 1 && HWY_MINOR == 0 && HWY_PATCH <= 3
// The seed for pivots is all that these versions need of their library, which is slow to load.
void hwy::Sorter::Fill24Bytes(const void* items, size_t count, void* bytes) {
  const std::uint64_t seed[]{reinterpret_cast<std::uintptr_t>(items), count, 0x9e3779b97f4a7c15};
  std::memcpy(bytes, seed, sizeof seed);
}
#endif

namespace flowrun::sort {

void quicksort(u32* items, i64 count) { FLOWRUN_DISPATCH(sort32)(items, count); }
void quicksort(u64* items, i64 count) { FLOWRUN_DISPATCH(sort64)(items, count); }
void quicksort(u128* items, i64 count) { FLOWRUN_DISPATCH(sort128)(items, count); }

}  // namespace flowrun::sort
#endif
