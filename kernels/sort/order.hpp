#pragma once

#include <cstring>

#include "kernels/sort/block.hpp"
#include "runtime/base/range.hpp"

namespace flowrun::sort {

// Where frames have their keys, and how those compare.
struct Order {
  int64_t frame_bytes;
  int64_t key_offset;
  int64_t key_bytes;
  Coding coding;

  bool is_bare() const { return frame_bytes == key_bytes; }

  // Calls `visit` with a zero of the unsigned type as wide as a key.
  template <class Visit>
  auto with_word(Visit visit) const {
    return key_bytes == 1   ? visit(u8{})
           : key_bytes == 2 ? visit(u16{})
           : key_bytes == 4 ? visit(u32{})
                            : visit(u64{});
  }

  template <class Word>
  Word key_at(const u8* stored) const {
    Word word;
    std::memcpy(&word, stored, sizeof word);
    return coding.key_of(word);
  }

  u64 wide_key_at(const u8* stored) const {
    return with_word([&]<class Word>(Word) -> u64 { return key_at<Word>(stored); });
  }
};

}  // namespace flowrun::sort
