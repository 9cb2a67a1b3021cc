#include <algorithm>
#include <array>

#include "kernels/top/best.hpp"
#include "runtime/base/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/top/best_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::top::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A key that `count` of the words reach, and few more. Of the least keys in each lane, it is the
// one of that rank.
template <class Word>
HWY_INLINE Word bound_for(Coding coding, const Word* words, i64 rows, i64 count) {
  constexpr i64 kLanes = 32;
  std::array<Word, kLanes> least;
  for (i64 k = 0; k < kLanes; ++k) least[k] = coding.key_of(words[k]);
  for (i64 first = kLanes; first + kLanes <= rows; first += kLanes) {
#pragma GCC unroll 1
    for (i64 k = 0; k < kLanes; ++k) least[k] = std::min(least[k], coding.key_of(words[first + k]));
  }
  std::array<Word, kLanes> below{};
  for (const Word other : least) {
#pragma GCC unroll 1
    for (i64 k = 0; k < kLanes; ++k) below[k] += other < least[k] ? 1 : 0;
  }
  Word bound = 0;
  for (i64 k = 0; k < kLanes; ++k)
    bound = std::max<Word>(bound, below[k] < Word(count) ? least[k] : 0);
  return bound;
}

// A heap's branches are mostly missed. So the few values within a bound are collected, and ranked
// by counting. It fails if they are many.
template <class Word>
bool rank_within_bound(const Search& search, const Word* words, i64 rows, i64 first_place,
                       Entry* best) {
  constexpr i64 kMost = 96;
  const Coding coding = search.coding;
  const Word bound = rows <= kSpan ? Word(~Word{0}) : bound_for(coding, words, rows, search.count);
  std::array<i64, kMost + kSpan> places;
  i64 found = 0;
  for (i64 first = 0; first < rows; first += kSpan) {
    const hn::CappedTag<u8, kSpan> d;
    std::array<u8, kSpan> marks{};
    const i64 size = std::min(kSpan, rows - first);
    for (i64 k = 0; k < size; ++k) marks[k] = coding.key_of(words[first + k]) <= bound ? 1 : 0;
    u64 bits = 0;
    for (size_t k = 0; k < kSpan; k += hn::MaxLanes(d)) {
      u64 some = 0;
      hn::StoreMaskBits(d, hn::Ne(hn::LoadU(d, &marks[k]), hn::Zero(d)),
                        reinterpret_cast<u8*>(&some));
      bits |= some << k;
    }
    for (; bits != 0; bits &= bits - 1) places[found++] = first + __builtin_ctzl(bits);
    if (found > kMost) return false;
  }
  std::array<Word, kMost> keys;
  for (i64 k = 0; k < found; ++k) keys[k] = coding.key_of(words[places[k]]);
  std::array<Entry, kMost> ranked;
  const u32 padded = round_up(found, 16);
  std::fill(&keys[0] + found, &keys[0] + padded, Word(~Word{0}));
  for (u32 k = 0; k < found; ++k) {
    u32 rank = 0;
    for (u32 other = 0; other < padded; ++other)
      rank += u32{keys[other] < keys[k]} | (u32{keys[other] == keys[k]} & u32{other < k});
    ranked[rank] = {words[places[k]], first_place + places[k]};
  }
  std::copy_n(ranked.begin(), search.count, best);
  return true;
}

void search_line(const Search& search, const u8* bytes, i64 rows, i64 first_place, Entry* best) {
  search.with_word([&]<class Word>(Word) HWY_ATTR {
    const auto* words = reinterpret_cast<const Word*>(bytes);
    const bool is_few = search.count <= rows && (search.count <= 28 || rows <= kSpan);
    if (is_few && rank_within_bound(search, words, rows, first_place, best)) return;
    Heap<Word>{search.coding, best, 1, search.count}.find_in(words, rows, first_place);
  });
}

std::vector<i64> sift(const Search& search, const u8* bytes, Range elements, const u8* keys) {
  return search.with_word([&]<class Word>(Word) HWY_ATTR {
    const auto* words = reinterpret_cast<const Word*>(bytes);
    const auto* limits = reinterpret_cast<const Word*>(keys);
    const Coding coding = search.coding;
    const i64 columns = search.columns;
    const i64 step = kSpan % columns;
    std::vector<i64> spans;
    i64 first = elements.begin;
    for (i64 column = first % columns; first + kSpan <= elements.end;
         first += kSpan, words += kSpan) {
      Word any = 0;
      for (i64 k = 0; k < kSpan; ++k) {
        const Word limit = limits[column + k];
        any |= limit - std::min(limit, coding.key_of(words[k]));
      }
      if (any != 0) spans.push_back(first);
      column += column + step < columns ? step : step - columns;
    }
    if (first < elements.end) spans.push_back(first);
    return spans;
  });
}

}  // namespace flowrun::top::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun::top {

void find_in_line(const Search& search, const u8* words, int64_t rows, int64_t first_place,
                  Entry* best) {
  FLOWRUN_DISPATCH(search_line)(search, words, rows, first_place, best);
}

std::vector<int64_t> promising_spans(const Search& search, const u8* words, Range elements,
                                     const u8* limits) {
  return FLOWRUN_DISPATCH(sift)(search, words, elements, limits);
}

}  // namespace flowrun::top
#endif
