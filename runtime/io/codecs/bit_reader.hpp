#pragma once

#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {

// Takes bits from the top of each byte first. Zeros follow the last.
class BitReader {
 public:
  static constexpr int kAfterRefill = 56;  // the bits that can then be taken

  explicit BitReader(ConstBytes bytes) : bytes_{bytes} {}

  void refill() {
    u64 next = 0;
    if (at_ + 8 <= bytes_.size()) [[likely]] {
      std::memcpy(&next, &bytes_[at_], 8);
    } else if (at_ < bytes_.size()) {
      next = little_endian(bytes_.subspan(at_));
    }
    window_ |= __builtin_bswap64(next) >> held_;
    at_ += (63 - held_) / 8;
    held_ |= kAfterRefill;
  }

  u64 window() const { return window_; }  // the next bit is its highest
  void skip(unsigned count) {
    window_ <<= count;
    held_ -= count;
  }
  u64 take(unsigned count) {
    const u64 value = window_ >> 1 >> (63 - count);
    skip(count);
    return value;
  }

  bool is_past_the_end() const { return 8 * at_ - held_ > 8 * bytes_.size(); }

 private:
  ConstBytes bytes_;
  size_t at_ = 0;
  u64 window_ = 0;
  unsigned held_ = 0;
};

}  // namespace flowrun::codecs
