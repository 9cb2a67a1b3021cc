// The codecs of TIFF 6.0, and the floating-point predictor of its third technical note.
#include <array>
#include <bit>

#include "runtime/base/scratch.hpp"
#include "runtime/expr/codec.hpp"
#include "runtime/io/codecs/bit_reader.hpp"

namespace flowrun::codecs {
namespace {

// Calls `decode_row(from, to)` for each row, and returns how many bytes that made.
template <class DecodeRow>
size_t by_rows(ConstBytes from, size_t stored_bytes, Bytes to, size_t row_bytes,
               DecodeRow decode_row) {
  const size_t rows = from.size() / stored_bytes;
  if (rows > to.size() / row_bytes) oversized();
  for (size_t row = 0; row < rows; ++row)
    decode_row(&from[row * stored_bytes], &to[row * row_bytes]);
  return rows * row_bytes;
}

// The running sums of each of a row's interleaved samples.
template <class Item, bool kSwapped>
void sum_row(const u8* from, size_t pixels, size_t samples, u8* to) {
  const auto ordered = [](Item item) { return kSwapped ? codec::swapped(item) : item; };
  const size_t stride = samples * sizeof(Item);
  for (size_t first = 0; first < stride; first += sizeof(Item)) {
    Item sum = 0;
#pragma GCC unroll 4
    for (size_t at = first; at < pixels * stride; at += stride) {
      Item item = 0;
      std::memcpy(&item, from + at, sizeof item);
      sum += ordered(item);
      item = ordered(sum);
      std::memcpy(to + at, &item, sizeof item);
    }
  }
}

template <bool kSwapped>
auto row_summer(int64_t item_bytes) {
  return item_bytes == 1   ? sum_row<u8, kSwapped>
         : item_bytes == 2 ? sum_row<u16, kSwapped>
         : item_bytes == 4 ? sum_row<u32, kSwapped>
                           : sum_row<u64, kSwapped>;
}

constexpr size_t kShortCopy = 16;
constexpr auto kEveryByte = [] {
  std::array<u8, 256 + kShortCopy> bytes{};
  for (size_t k = 0; k < 256; ++k) bytes[k] = static_cast<u8>(k);
  return bytes;
}();

}  // namespace

// Each code's word has been written before, so the table only says where.
size_t from_lzw(const TileCodec&, ConstBytes from, Bytes to) {
  constexpr unsigned kClear = 256;
  constexpr unsigned kEnd = 257;
  constexpr unsigned kCodes = 4096;
  struct Word {
    const u8* start;
    size_t size;
  };
  std::array<Word, kCodes + 1> words;  // the last takes what a full table has no room for
  for (unsigned code = 0; code < kClear; ++code) words[code] = {&kEveryByte[code], 1};
  BitReader bits{from};
  u8* out = to.data();
  u8* const end = out + to.size();
  for (unsigned next = kEnd + 1; out < end;) {
    bits.refill();
    const u64 code = bits.take(std::bit_width(std::min(next, kCodes - 1)));
    if (code == kEnd || bits.is_past_the_end()) break;
    if (code == kClear) {
      next = kEnd + 1;
      continue;
    }
    if (code >= next) damaged();
    const auto [start, size] = words[code];
    const size_t room = end - out;
    if (size > room) oversized();
    if (size <= kShortCopy && room >= kShortCopy) {
      std::memmove(out, start, kShortCopy);
    } else {
      std::memmove(out, start, size);
    }
    if (code + 1 == next) out[size - 1] = start[size - 1];  // the newest word ends in its own copy
    words[next] = {out, size + 1};
    next = std::min(next + 1, kCodes);
    out += size;
  }
  return out - to.data();
}

size_t from_packbits(const TileCodec&, ConstBytes from, Bytes to) {
  size_t filled = 0;
  while (from.size() > 1 && filled < to.size()) {
    const size_t head = take(from, 1)[0];
    if (head < 128) {
      filled += copy(take(from, head + 1), to.subspan(filled));
    } else if (head > 128) {
      const size_t count = 257 - head;
      if (count > to.size() - filled) oversized();
      std::memset(&to[filled], take(from, 1)[0], count);
      filled += count;
    }
  }
  return filled;
}

size_t from_packed_bits(const TileCodec& codec, ConstBytes from, Bytes to) {
  const int64_t count = elements(codec.shape);
  const size_t stored_bytes = ceil_div(count * codec.bits, 8);
  return by_rows(from, stored_bytes, to, count * codec.item_bytes, [&](const u8* row, u8* items) {
    with_item_size(codec.item_bytes, [&](auto size) {
      BitReader bits{{row, stored_bytes}};
      for (int64_t k = 0; k < count; ++k) {
        bits.refill();
        put_little_endian(bits.take(codec.bits), {items + k * size, size});
      }
    });
  });
}

size_t from_row_delta(const TileCodec& codec, ConstBytes from, Bytes to) {
  const size_t row_bytes = elements(codec.shape) * codec.item_bytes;
  const auto sum = codec.differences.swapped ? row_summer<true>(codec.item_bytes)
                                             : row_summer<false>(codec.item_bytes);
  return by_rows(from, row_bytes, to, row_bytes,
                 [&](const u8* row, u8* sums) { sum(row, codec.shape[0], codec.shape[1], sums); });
}

// A row is the differences of its planes of bytes, of which the highest is first in any file.
size_t from_float_delta(const TileCodec& codec, ConstBytes from, Bytes to) {
  const size_t count = elements(codec.shape);
  const size_t row_bytes = count * codec.item_bytes;
  const Scratch<u8> scratch{row_bytes};
  u8* const planes = scratch.data();
  return by_rows(from, row_bytes, to, row_bytes, [&](const u8* row, u8* items) {
    sum_row<u8, false>(row, codec.shape[0] * codec.item_bytes, codec.shape[1], planes);
    for (size_t at = 0; !codec.differences.swapped && 2 * at + count < row_bytes; at += count)
      std::swap_ranges(planes + at, planes + at + count, planes + row_bytes - at - count);
    from_shuffle(codec, {planes, row_bytes}, {items, row_bytes});
  });
}

}  // namespace flowrun::codecs
