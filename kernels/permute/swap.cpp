#include "kernels/permute/swap.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace flowrun {
namespace {

template <class Visit>
void each_part(const SwapBlock& block, i64 rows, i64 columns, Visit visit) {
  for (i64 r = 0; r < block.rows; r += rows) {
    for (i64 c = 0; c < block.columns; c += columns) {
      visit(SwapBlock{block.from + r * block.from_pitch + c * block.item, block.from_pitch,
                      block.to + c * block.to_pitch + r * block.item, block.to_pitch,
                      std::min(rows, block.rows - r), std::min(columns, block.columns - c),
                      block.item});
    }
  }
}

// The inner loop takes the longer side. A known item size makes each copy one move.
template <i64 kItem>
void swap_items(SwapBlock block) {
  const i64 item = kItem > 0 ? kItem : block.item;
  const auto move = [&](i64 r, i64 c) {
    std::memcpy(block.to + c * block.to_pitch + r * item,
                block.from + r * block.from_pitch + c * item, item);
  };
  if (block.rows >= block.columns) {
    for (i64 c = 0; c < block.columns; ++c)
      for (i64 r = 0; r < block.rows; ++r) move(r, c);
  } else {
    for (i64 r = 0; r < block.rows; ++r)
      for (i64 c = 0; c < block.columns; ++c) move(r, c);
  }
}

// Interleaving the upper rows with the lower, once for each bit of a lane's number, swaps a square.
template <class Word, size_t... kLane>
void swap_square(const SwapBlock& block, std::index_sequence<kLane...>) {
  constexpr size_t kSide = sizeof...(kLane);
  using Row [[gnu::vector_size(16)]] = Word;
  Row rows[kSide];
  (std::memcpy(&rows[kLane], block.from + kLane * block.from_pitch, sizeof(Row)), ...);
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
    const Row before[]{rows[kLane]...};
#pragma GCC unroll 8
    for (size_t k = 0; k < kSide / 2; ++k) {
      const Row upper = before[k];
      const Row lower = before[k + kSide / 2];
      rows[2 * k] = __builtin_shufflevector(upper, lower, (kLane / 2 + kLane % 2 * kSide)...);
      rows[2 * k + 1] =
          __builtin_shufflevector(upper, lower, ((kLane + kSide) / 2 + kLane % 2 * kSide)...);
    }
  }
  (std::memcpy(block.to + kLane * block.to_pitch, &rows[kLane], sizeof(Row)), ...);
}

// Parts go through a buffer, since rows a power of two apart would evict each other from the cache.
template <class Word>
void swap_words(const SwapBlock& block) {
  constexpr i64 kSquare = 16 / sizeof(Word);
  constexpr i64 kSide = sizeof(Word) <= 2 ? 128 : 64;
  if (std::min(block.rows, block.columns) < kSquare)
    return each_part(block, 1024, 1024, swap_items<sizeof(Word)>);
  each_part(block, kSide, kSide, [](const SwapBlock& part) {
    alignas(64) std::array<u8, kSide * kSide * sizeof(Word)> buffer;
    SwapBlock buffered = part;
    buffered.to = buffer.data();
    buffered.to_pitch = kSide * sizeof(Word);
    each_part(buffered, kSquare, kSquare, [](const SwapBlock& square) {
      square.rows == kSquare&& square.columns == kSquare
          ? swap_square<Word>(square, std::make_index_sequence<kSquare>{})
          : swap_items<sizeof(Word)>(square);
    });
    for (i64 c = 0; c < part.columns; ++c)
      std::memcpy(part.to + c * part.to_pitch, &buffer[c * buffered.to_pitch],
                  part.rows * part.item);
  });
}

}  // namespace

void swap_rows_and_columns(const SwapBlock& block) {
  switch (block.item) {
    case 1:
      return swap_words<u8>(block);
    case 2:
      return swap_words<u16>(block);
    case 4:
      return swap_words<u32>(block);
    case 8:
      return swap_words<u64>(block);
    case 16:
      return each_part(block, 16, 16, swap_items<16>);
    default:
      return each_part(block, 16, 16, swap_items<0>);
  }
}

}  // namespace flowrun
