// The keys that a median or another quantile is sought among, for both devices. NVRTC compiles this
// file too, so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "kernels/common/coding.hpp"
#endif

namespace flowrun {

template <class Word>
struct Order {
  static constexpr int kBits = 8 * sizeof(Word);
  static constexpr Word kLast = Word(~Word{0});  // the key of every NaN
  static constexpr Word kTop = Word(kLast / 2 + 1);

  Coding coding;

  FLOWRUN_INLINE bool has_nan() const { return coding.infinity != 0; }
  FLOWRUN_INLINE bool is_nan(Word word) const { return has_nan() && key(word) == kLast; }
  FLOWRUN_INLINE Word key(Word word) const { return coding.key_of(word); }
  FLOWRUN_INLINE Word word(Word key) const { return coding.stored_of(key); }
};

// The two values that a quantile lies between are its middles. These are their ranks among so many.
struct Quantile {
  f64 fraction;
  bool skips_nan;

  FLOWRUN_INLINE i64 low(i64 numbers) const { return i64(f64(numbers - 1) * fraction); }
  FLOWRUN_INLINE i64 high(i64 numbers) const {
    return i64(scalar::ceil(f64(numbers - 1) * fraction));
  }
};

// The search for the lower and the upper middle key of some values, digit by digit from the top.
struct Search {
  u64 prefixes[2];
  i64 ranks[2];  // among the keys with each prefix; negative if the median is NaN
};

// One pass of it counts the next digit of the keys under each prefix. A tally is the search so far,
// then those counts for either prefix, and then the count of NaN, all in 32-bit words.
struct Digits {
  int bits;
  int shift;  // of the digit in a key
  bool first;

  static constexpr int kSearchWords = sizeof(Search) / 4;

  FLOWRUN_INLINE int counts(int which) const { return kSearchWords + (which << bits); }
  FLOWRUN_INLINE int nans() const { return counts(2); }
  FLOWRUN_INLINE int words() const { return nans() + 2; }

  // The word that counts a value, or 0 if none does. Equal prefixes share the first counts.
  template <class Word>
  FLOWRUN_INLINE int counter(Order<Word> order, Word word, const u64* prefixes) const {
    const u64 top = u64(order.key(word)) >> shift;
    const int digit = int(top) & ((1 << bits) - 1);
    if (first) return order.is_nan(word) ? nans() : counts(0) + digit;
    return top >> bits == prefixes[0]   ? counts(0) + digit
           : top >> bits == prefixes[1] ? counts(1) + digit
                                        : 0;
  }
};

}  // namespace flowrun
