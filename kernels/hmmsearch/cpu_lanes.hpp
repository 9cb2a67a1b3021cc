// The lanes of hmm_rows.cuh on a CPU, where they are a few vectors. It is included once for each
// Highway target, inside that target's namespace.

#define FLOWRUN_LANES HWY_INLINE
#define FLOWRUN_UNROLL

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<f32, 16> kFloat;
constexpr int kWidth = static_cast<int>(hn::MaxLanes(kFloat));
constexpr int kVectors = kLanes / kWidth;
constexpr int kDeepestInRegisters = 0;
constexpr int kRowRegisters = 0;

struct Floats {
  hn::Vec<decltype(kFloat)> part[kVectors];
};

template <class Make>
FLOWRUN_LANES Floats from_parts(Make make) {
  Floats all;
#pragma GCC unroll 8
  for (int k = 0; k < kVectors; ++k) all.part[k] = make(k);
  return all;
}

constexpr f32 infinity() { return std::numeric_limits<f32>::infinity(); }
FLOWRUN_LANES u32 bits_of(f32 value) { return std::bit_cast<u32>(value); }
FLOWRUN_LANES f32 float_of(u32 bits) { return std::bit_cast<f32>(bits); }
// Unlike the library's, these need no call.
FLOWRUN_LANES f32 fmaxf(f32 a, f32 b) { return a > b ? a : b; }
FLOWRUN_LANES f32 fminf(f32 a, f32 b) { return a < b ? a : b; }

FLOWRUN_LANES void sync_lanes() {}
FLOWRUN_LANES bool any_lane(bool holds) { return holds; }  // they take turns
FLOWRUN_LANES void add_to(f32& sum, f32 term) { sum += term; }
FLOWRUN_LANES void prefetch(const void*, int) {}

template <class Work>
FLOWRUN_LANES void each_lane(Work work) {
  for (int lane = 0; lane < kLanes; ++lane) work(lane);
}

FLOWRUN_LANES const f32* reloaded(const f32* table, const Floats&) { return table; }

FLOWRUN_LANES Floats splat(f32 value) {
  return from_parts([&](int) { return hn::Set(kFloat, value); });
}
FLOWRUN_LANES Floats load(const f32* from, int set) {
  from += set * kLanes;
  return from_parts([&](int k) { return hn::LoadU(kFloat, from + k * kWidth); });
}
FLOWRUN_LANES void store(f32* to, int set, const Floats& value) {
  to += set * kLanes;
#pragma GCC unroll 8
  for (int k = 0; k < kVectors; ++k) hn::StoreU(value.part[k], kFloat, to + k * kWidth);
}
FLOWRUN_LANES Floats constant(const f32* from, int set) { return load(from, set); }
FLOWRUN_LANES Floats constant(const i16* from, int set) {
  from += set * kLanes;
  return from_parts([&](int k) {
    const auto words = hn::LoadU(hn::Rebind<i16, decltype(kFloat)>{}, from + k * kWidth);
    return hn::ConvertTo(kFloat, hn::PromoteTo(hn::Rebind<i32, decltype(kFloat)>{}, words));
  });
}

FLOWRUN_LANES Floats operator+(const Floats& a, const Floats& b) {
  return from_parts([&](int k) { return hn::Add(a.part[k], b.part[k]); });
}
FLOWRUN_LANES Floats operator*(const Floats& a, const Floats& b) {
  return from_parts([&](int k) { return hn::Mul(a.part[k], b.part[k]); });
}
FLOWRUN_LANES Floats mul_add(const Floats& a, const Floats& b, const Floats& c) {
  return from_parts([&](int k) { return hn::MulAdd(a.part[k], b.part[k], c.part[k]); });
}
FLOWRUN_LANES Floats larger(const Floats& a, const Floats& b) {
  return from_parts([&](int k) { return hn::Max(a.part[k], b.part[k]); });
}
FLOWRUN_LANES Floats smaller(const Floats& a, const Floats& b) {
  return from_parts([&](int k) { return hn::Min(a.part[k], b.part[k]); });
}
FLOWRUN_LANES Floats if_positive(const Floats& test, const Floats& yes, const Floats& no) {
  return from_parts([&](int k) {
    return hn::IfThenElse(hn::Gt(test.part[k], hn::Zero(kFloat)), yes.part[k], no.part[k]);
  });
}

template <int kBy>
FLOWRUN_LANES Floats shift(const Floats& value, f32 fill) {
  constexpr auto kWhole = static_cast<int>(floor_div(kBy, kWidth));
  constexpr int kRest = kBy - kWhole * kWidth;
  const auto part = [&](int k) {
    return k >= 0 && k < kVectors ? value.part[k] : hn::Set(kFloat, fill);
  };
  return from_parts([&](int k) {
    if constexpr (kRest == 0) {
      return part(k - kWhole);
    } else {
      const hn::RebindToSigned<decltype(kFloat)> index;
      const auto turned = hn::IndicesFromVec(
          kFloat, hn::And(hn::Iota(index, kWidth - kRest), hn::Set(index, kWidth - 1)));
      const auto stays = hn::FirstN(kFloat, kWidth - kRest);
      return hn::TableLookupLanes(hn::IfThenElse(stays, part(k - kWhole), part(k - kWhole - 1)),
                                  turned);
    }
  });
}

FLOWRUN_LANES f32 sum_of(const Floats& all) {
  auto sum = all.part[0];
  for (int k = 1; k < kVectors; ++k) sum = hn::Add(sum, all.part[k]);
  return hn::GetLane(hn::SumOfLanes(kFloat, sum));
}

FLOWRUN_LANES f32 largest_of(const Floats& all) {
  auto largest = all.part[0];
  for (int k = 1; k < kVectors; ++k) largest = hn::Max(largest, all.part[k]);
  return hn::GetLane(hn::MaxOfLanes(kFloat, largest));
}

template <int kCount>
FLOWRUN_LANES void add_vectors(f32* __restrict sums, const f32* __restrict terms) {
  for (int k = 0; k < kCount; ++k) sums[k] += terms[k];
}
