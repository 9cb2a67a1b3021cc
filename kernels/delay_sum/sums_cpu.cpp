// Neighbouring trials read nearly the same samples. So a few trials take a group of channels
// together, while a tile of those is in the first-level cache.
#include "kernels/delay_sum/sums.hpp"
#include "runtime/base/dispatch.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/base/stop.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/delay_sum/sums_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class Sample, class Lane, class Total, class Sum>
class Summer {
  using Tag = hn::ScalableTag<Lane>;
  static constexpr i64 kLanes = hn::MaxLanes(Tag{});
  static constexpr i64 kVectors = 8;  // which stay in registers
  static constexpr i64 kTile = kVectors * kLanes;
  static_assert(DelayShape::kRowUnit % kTile == 0);

 public:
  static void run(const DelayShape& shape, const u8* block, const i32* delays, Range trials,
                  u8* out) {
    const Scratch<Total> totals(trials.size() * kTile);
    for (i64 row = 0; row < shape.rows; row += kTile) {
      throw_if_stopping();
      std::fill_n(totals.data(), trials.size() * kTile, Total{});
      for (i64 first = 0; first < shape.channels; first += DelayShape::kGroup) {
        for (i64 k = 0; k < trials.size(); ++k) {
          add_group(reinterpret_cast<const Sample*>(block) + first * shape.pitch + row, shape.pitch,
                    delays + (trials.begin + k) * shape.channels + first,
                    std::min(DelayShape::kGroup, shape.channels - first),
                    totals.data() + k * kTile);
        }
      }
      for (i64 t = 0; t < kTile; ++t) {
        Sum* to = reinterpret_cast<Sum*>(out) + (row + t) * shape.trials + trials.begin;
        for (i64 k = 0; k < trials.size(); ++k)
          to[k] = static_cast<Sum>(totals.data()[k * kTile + t]);
      }
    }
  }

 private:
  static HWY_INLINE hn::Vec<Tag> load(const Sample* from) {
    if constexpr (std::is_same_v<Sample, Lane>) {
      return hn::LoadU(Tag{}, from);
    } else {
      return hn::PromoteTo(Tag{}, hn::LoadU(hn::Rebind<Sample, Tag>{}, from));
    }
  }

  static HWY_INLINE void add_group(const Sample* series, i64 pitch, const i32* delays, i64 channels,
                                   Total* __restrict totals) {
    hn::Vec<Tag> sums[kVectors];
#pragma GCC unroll 8
    for (auto& sum : sums) sum = hn::Zero(Tag{});
    for (i64 channel = 0; channel < channels; ++channel, series += pitch) {
      const Sample* from = series + delays[channel];
#pragma GCC unroll 8
      for (i64 v = 0; v < kVectors; ++v) sums[v] = hn::Add(sums[v], load(from + v * kLanes));
    }
    HWY_ALIGN Lane lanes[kTile];
#pragma GCC unroll 8
    for (i64 v = 0; v < kVectors; ++v) hn::Store(sums[v], Tag{}, lanes + v * kLanes);
    for (i64 t = 0; t < kTile; ++t) totals[t] += lanes[t];
  }
};

template <class Sample, class Lane>
auto for_integers(DType sums) {
  return sums == DType::int32 ? Summer<Sample, Lane, i32, i32>::run
                              : Summer<Sample, Lane, i64, i64>::run;
}

decltype(&sum_on_cpu) pick_summer(const DelayShape& shape) {
  switch (shape.samples) {
    case DType::uint8:
      return for_integers<u8, i16>(shape.sums);
    case DType::int8:
      return for_integers<i8, i16>(shape.sums);
    case DType::uint16:
      return for_integers<u16, i32>(shape.sums);
    case DType::int16:
      return for_integers<i16, i32>(shape.sums);
    case DType::int64:
      return Summer<i64, i64, i64, i64>::run;
    case DType::float32:
      return Summer<f32, f32, f64, f32>::run;
    default:
      return Summer<f64, f64, f64, f64>::run;
  }
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

void sum_on_cpu(const DelayShape& shape, const u8* block, const i32* delays, Range trials,
                u8* out) {
  FLOWRUN_DISPATCH(pick_summer)(shape)(shape, block, delays, trials, out);
}

}  // namespace flowrun
#endif
