#include "runtime/io/picked_source.hpp"

#include <array>
#include <cstdlib>
#include <cstring>

namespace flowrun {
namespace {

template <int64_t kBytes>
void copy_backwards(u8* __restrict to, const u8* __restrict from, int64_t count) {
  int64_t k = 0;
  for (u64 eight = 0; kBytes == 1 && k + 8 <= count; k += 8) {
    std::memcpy(&eight, from - k - 7, 8);
    eight = __builtin_bswap64(eight);
    std::memcpy(to + k, &eight, 8);
  }
  for (; k < count; ++k) std::memcpy(to + k * kBytes, from - k * kBytes, kBytes);
}

// A known size makes each copy one move.
template <int64_t kBytes = 16>
void copy_items(u8* to, const u8* from, int64_t stride, int64_t count, int64_t bytes) {
  if constexpr (kBytes > 0) {
    if (bytes != kBytes) return copy_items<kBytes / 2>(to, from, stride, count, bytes);
    bytes = kBytes;
    if (stride == -kBytes) return copy_backwards<kBytes>(to, from, count);
  }
  for (int64_t k = 0; k < count; ++k) std::memcpy(to + k * bytes, from + k * stride, bytes);
}

}  // namespace

void PickedSource::read(int64_t offset, Bytes to) {
  constexpr int64_t kGapWorthSkipping = 4096;
  std::array<u8, 65536> nearby;
  const auto [first, stride, period] = picks_();
  const bool close = std::abs(stride) - item_bytes_ < kGapWorthSkipping;
  while (!to.empty()) {
    const int64_t within = offset % item_bytes_;
    int64_t start = first + offset / item_bytes_ * stride;
    int64_t items = within == 0 ? std::ssize(to) / item_bytes_ : 0;
    if (period > 0) {
      start -= round_down(start, period);
      items = std::min(items, (period - start) / stride);
    }
    if (stride != item_bytes_)
      items = close ? std::min(items, std::ssize(nearby) / std::abs(stride)) : 0;

    const int64_t size =
        items > 0 ? items * item_bytes_ : std::min(item_bytes_ - within, std::ssize(to));
    if (items <= 1 || stride == item_bytes_) {
      from_->read(start + within, to.first(size));
    } else {
      const int64_t lowest = std::min(start, start + (items - 1) * stride);
      from_->read(lowest, Bytes{nearby}.first((items - 1) * std::abs(stride) + item_bytes_));
      copy_items(to.data(), &nearby[start - lowest], stride, items, item_bytes_);
    }
    to = to.subspan(size);
    offset += size;
  }
}

}  // namespace flowrun
