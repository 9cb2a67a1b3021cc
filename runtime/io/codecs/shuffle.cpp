// Items as planes: all their first bytes, then all their second ones, and so on; or so for bits.
// The loops are plain, and are compiled for each instruction set.
#include "runtime/base/dispatch.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/io/codecs/steps.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/io/codecs/shuffle.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::codecs::HWY_NAMESPACE {

// Where a byte of an item lies among planes, or else among items.
template <bool kInPlanes>
HWY_INLINE size_t place(size_t item, size_t items, size_t byte, size_t item_bytes) {
  return kInPlanes ? byte * items + item : item * item_bytes + byte;
}

template <bool kToPlanes, class Size>
void move_bytes(const u8* __restrict from, size_t items, Size item_bytes, u8* __restrict to) {
#pragma GCC ivdep
  for (size_t item = 0; item < items; ++item) {
    for (size_t byte = 0; byte < item_bytes; ++byte) {
      to[place<kToPlanes>(item, items, byte, item_bytes)] =
          from[place<!kToPlanes>(item, items, byte, item_bytes)];
    }
  }
}

// One of the three rounds that transpose 8 by 8 bits: it swaps the corners of squares.
template <int kSide, u8 kLowBits>
HWY_INLINE void swap_corners(u8 (&rows)[8]) {
#pragma GCC unroll 8
  for (int row = 0; row < 8; ++row) {
    if ((row & kSide) != 0) continue;
    const u8 differing = (static_cast<u8>(rows[row] >> kSide) ^ rows[row + kSide]) & kLowBits;
    rows[row + kSide] ^= differing;
    rows[row] ^= static_cast<u8>(differing << kSide);
  }
}

// Between `8 * groups` bytes and the eight planes of their bits.
template <bool kToPlanes>
void move_bits(const u8* __restrict from, size_t groups, u8* __restrict to) {
#pragma GCC ivdep
  for (size_t group = 0; group < groups; ++group) {
    u8 rows[8];
#pragma GCC unroll 8
    for (size_t row = 0; row < 8; ++row) rows[row] = from[place<!kToPlanes>(group, groups, row, 8)];
    swap_corners<4, 0x0f>(rows);
    swap_corners<2, 0x33>(rows);
    swap_corners<1, 0x55>(rows);
#pragma GCC unroll 8
    for (size_t row = 0; row < 8; ++row) to[place<kToPlanes>(group, groups, row, 8)] = rows[row];
  }
}

void shuffle_bytes(bool to_planes, const u8* from, size_t items, size_t item_bytes, u8* to) {
  with_item_size(item_bytes, [&](auto size) {
    if (to_planes) return move_bytes<true>(from, items, size, to);
    move_bytes<false>(from, items, size, to);
  });
}

void shuffle_bits(bool to_planes, const u8* from, size_t items, size_t item_bytes, u8* to) {
  const auto move = to_planes ? move_bits<true> : move_bits<false>;
  for (size_t at = 0; at < items * item_bytes; at += items) move(from + at, items / 8, to + at);
}

}  // namespace flowrun::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun::codecs {
namespace {

// Bytes that fill no item stay at the end.
size_t shuffle(bool to_planes, size_t item_bytes, ConstBytes from, Bytes to) {
  if (item_bytes == 0) damaged();
  if (from.size() > to.size()) oversized();
  const size_t items = from.size() / item_bytes;
  const size_t end = items * item_bytes;
  FLOWRUN_DISPATCH(shuffle_bytes)(to_planes, from.data(), items, item_bytes, to.data());
  return end + copy(from.subspan(end), to.subspan(end));
}

}  // namespace

size_t from_shuffle(const TileCodec& codec, ConstBytes from, Bytes to) {
  return shuffle(false, codec.item_bytes, from, to);
}

size_t to_shuffle(const TileCodec& codec, ConstBytes from, Bytes to) {
  return shuffle(true, codec.item_bytes, from, to);
}

// Both take a multiple of eight items.
size_t from_bit_planes(const TileCodec& codec, ConstBytes from, Bytes to) {
  const Scratch<u8> bytes{from.size()};
  const size_t items = from.size() / codec.item_bytes;
  FLOWRUN_DISPATCH(shuffle_bits)(false, from.data(), items, codec.item_bytes, bytes.data());
  return from_shuffle(codec, {bytes.data(), from.size()}, to);
}

size_t to_bit_planes(const TileCodec& codec, ConstBytes from, Bytes to) {
  const Scratch<u8> bytes{from.size()};
  const size_t items = to_shuffle(codec, from, {bytes.data(), from.size()}) / codec.item_bytes;
  FLOWRUN_DISPATCH(shuffle_bits)(true, bytes.data(), items, codec.item_bytes, to.data());
  return from.size();
}

}  // namespace flowrun::codecs
#endif
