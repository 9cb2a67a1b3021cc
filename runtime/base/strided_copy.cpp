#include "runtime/base/strided_copy.hpp"

#include <cstring>

namespace flowrun {
namespace {

template <i64 kBytes>
void copy_backwards(u8* __restrict to, const u8* __restrict from, i64 count) {
  i64 k = 0;
  for (u64 eight = 0; kBytes == 1 && k + 8 <= count; k += 8) {
    std::memcpy(&eight, from - k - 7, 8);
    eight = __builtin_bswap64(eight);
    std::memcpy(to + k, &eight, 8);
  }
  for (; k < count; ++k) std::memcpy(to + k * kBytes, from - k * kBytes, kBytes);
}

// A known size makes each copy one move.
template <i64 kBytes>
void copy_sized(u8* to, i64 to_stride, const u8* from, i64 from_stride, i64 count, i64 bytes) {
  if constexpr (kBytes > 0) {
    if (bytes != kBytes)
      return copy_sized<kBytes / 2>(to, to_stride, from, from_stride, count, bytes);
    bytes = kBytes;
    if (to_stride == kBytes && from_stride == -kBytes)
      return copy_backwards<kBytes>(to, from, count);
  }
  for (i64 k = 0; k < count; ++k) std::memcpy(to + k * to_stride, from + k * from_stride, bytes);
}

}  // namespace

void copy_items(u8* to, i64 to_stride, const u8* from, i64 from_stride, i64 count, i64 bytes) {
  if (to_stride == bytes && from_stride == bytes) {
    std::memcpy(to, from, count * bytes);
  } else {
    copy_sized<16>(to, to_stride, from, from_stride, count, bytes);
  }
}

}  // namespace flowrun
