#include "kernels/histogram/find_bins.hpp"

#include "kernels/histogram/bins.hpp"
#include "runtime/base/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/histogram/find_bins.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {

template <class T, class Edge>
void find_bins(i32* __restrict out, const void* values, int count, const f64* range, i32 bins) {
  const Bins<T, Edge> edges{range, bins};
  for (int k = 0; k < count; ++k) out[k] = edges.of(static_cast<const T*>(values)[k]);
}

FindBins pick_find_bins(Reg values, Reg edges) {
  if (values == Reg::f64) return find_bins<f64, f64>;
  return edges == Reg::f64 ? find_bins<f32, f64> : find_bins<f32, f32>;
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

FindBins cpu_find_bins(Reg values, Reg edges) {
  return FLOWRUN_DISPATCH(pick_find_bins)(values, edges);
}

}  // namespace flowrun
#endif
