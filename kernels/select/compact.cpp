#include "kernels/select/compact.hpp"

#include <cstring>

#include "runtime/base/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/select/compact.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Copies every frame and advances only past those kept, so there is no branch to mispredict.
template <class Word>
i64 compact_words(u8* out, const u8* in, const b8* mask, i64 frames) {
  i64 kept = 0;
  i64 k = 0;
  if constexpr (sizeof(Word) >= 4) {
    const hn::ScalableTag<Word> d;
    const hn::Rebind<u32, decltype(d)> flags;
    for (constexpr i64 kLanes = hn::MaxLanes(d); k + kLanes <= frames; k += kLanes) {
      const auto narrow = hn::PromoteTo(flags, hn::LoadU(hn::Rebind<u8, decltype(d)>{}, mask + k));
      auto wanted = hn::Zero(d);
      if constexpr (sizeof(Word) == 8) {
        wanted = hn::PromoteTo(d, narrow);
      } else {
        wanted = narrow;
      }
      const auto keep = hn::Ne(wanted, hn::Zero(d));
      const auto words = hn::LoadU(d, reinterpret_cast<const Word*>(in) + k);
      hn::StoreU(hn::Compress(words, keep), d, reinterpret_cast<Word*>(out) + kept);
      kept += hn::CountTrue(d, keep);
    }
  }
  for (; k < frames; ++k) {
    std::memcpy(out + kept * sizeof(Word), in + k * sizeof(Word), sizeof(Word));
    kept += mask[k] != 0 ? 1 : 0;
  }
  return kept;
}

i64 compact_frames(u8* out, const u8* in, const b8* mask, i64 frames, i64 frame_bytes) {
  if (frame_bytes == 1) return compact_words<u8>(out, in, mask, frames);
  if (frame_bytes == 2) return compact_words<u16>(out, in, mask, frames);
  if (frame_bytes == 4) return compact_words<u32>(out, in, mask, frames);
  if (frame_bytes == 8) return compact_words<u64>(out, in, mask, frames);
  i64 kept = 0;
  for (i64 k = 0; k < frames; ++k) {
    if (mask[k] != 0) std::memcpy(out + kept++ * frame_bytes, in + k * frame_bytes, frame_bytes);
  }
  return kept;
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

i64 compact(u8* out, const u8* in, const b8* mask, i64 frames, i64 frame_bytes) {
  return FLOWRUN_DISPATCH(compact_frames)(out, in, mask, frames, frame_bytes);
}

}  // namespace flowrun
#endif
