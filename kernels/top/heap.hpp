// The best few of some values, for both devices. NVRTC compiles this file too, so it includes
// nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "kernels/common/coding.hpp"
#endif

namespace flowrun::top {

constexpr i64 kNowhere = i64{1} << 62;  // the place of an entry that holds nothing

struct Entry {
  u64 word;  // the value as it is stored
  i64 place;
};

// Entries that lie `stride` apart, with the worst first. The lower key is the better, and then the
// earlier place.
template <class Word>
struct Heap {
  Coding coding;
  Entry* entries;
  i64 stride;
  i64 size;

  FLOWRUN_INLINE Entry& at(i64 k) const { return entries[k * stride]; }
  FLOWRUN_INLINE Word key(Entry entry) const { return coding.key_of(Word(entry.word)); }
  FLOWRUN_INLINE bool is_worse(Entry a, Entry b) const {
    return key(a) != key(b) ? key(a) > key(b) : a.place > b.place;
  }

  // Fills it with entries that are worse than any real one.
  FLOWRUN_INLINE void clear() const {
    for (i64 k = 0; k < size; ++k) at(k) = {coding.stored_of(Word(~Word{0})), kNowhere};
  }

  FLOWRUN_INLINE void offer(Entry entry) const {
    if (is_worse(at(0), entry)) replace_worst(entry, size);
  }

  // Puts the best first, after which it is no heap.
  FLOWRUN_INLINE void sort() const {
    for (i64 count = size - 1; count > 0; --count) {
      const Entry worst = at(0);
      replace_worst(at(count), count);
      at(count) = worst;
    }
  }

  // Leaves the best of `rows` words that lie `stride` apart, in order.
  FLOWRUN_INLINE void find_in(const Word* words, i64 rows, i64 first_place) const {
    clear();
    Word worst = 0;
    for (i64 row = 0; row < rows; ++row) {
      const Word word = words[row * stride];
      if (row >= size && coding.key_of(word) >= worst) continue;
      replace_worst({word, first_place + row}, size);
      worst = key(at(0));
    }
    sort();
  }

  // Among the first `count`.
  FLOWRUN_INLINE void replace_worst(Entry entry, i64 count) const {
    i64 hole = 0;
    for (i64 child = 1; child < count; child = 2 * hole + 1) {
      if (child + 1 < count && is_worse(at(child + 1), at(child))) ++child;
      if (!is_worse(at(child), entry)) break;
      at(hole) = at(child);
      hole = child;
    }
    at(hole) = entry;
  }
};

}  // namespace flowrun::top
