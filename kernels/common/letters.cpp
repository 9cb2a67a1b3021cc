#include "kernels/common/letters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/letters.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/base/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

i64 copy_letters(const u8*& from, const u8* end, u8*& to) {
  const hn::ScalableTag<u8> bytes;
  const auto width = static_cast<i64>(hn::Lanes(bytes));
  const u8* in = from;
  u8* out = to;
  i64 lines = 0;
  while (in < end) {
    if (end - in >= width) {
      const auto block = hn::LoadU(bytes, in);
      hn::StoreU(block, bytes, out);
      const auto place = hn::Sub(hn::Or(block, hn::Set(bytes, 32)), hn::Set(bytes, 'a'));
      const i64 other = hn::FindFirstTrue(bytes, hn::Gt(place, hn::Set(bytes, 25)));
      in += other < 0 ? width : other;
      out += other < 0 ? width : other;
      if (other < 0) continue;
    }
    if (*in == '\n') {
      ++lines;
    } else if (static_cast<u8>((*in | 32) - 'a') < 26) {
      *out++ = *in;
    } else {
      break;
    }
    ++in;
  }
  from = in;
  to = out;
  return lines;
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

i64 copy_letters(const u8*& from, const u8* end, u8*& to) {
  return FLOWRUN_DISPATCH(copy_letters)(from, end, to);
}

}  // namespace flowrun
#endif
