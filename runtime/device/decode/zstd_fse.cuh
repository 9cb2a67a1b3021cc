// zstd's finite state entropy tables (RFC 8878, section 4.1). One lane builds each.
#pragma once

#include "runtime/device/decode/bytes.cuh"

namespace flowrun::decoders {

using ZstdWindow = Window<512>;

// One state of a table. The two counts lie in bytes of their own, so adding cells adds them.
struct FseCell {
  u32 fields;

  FLOWRUN_WARP static FseCell of(u32 symbol, u32 extra_bits, u32 state_bits, u32 next_base) {
    return {next_base << 23 | symbol << 16 | extra_bits << 8 | state_bits};
  }
  FLOWRUN_WARP u32 state_bits() const { return fields & 0xff; }       // which add to `next_base`
  FLOWRUN_WARP u32 extra_bits() const { return fields >> 8 & 0xff; }  // of the symbol's value
  FLOWRUN_WARP u32 symbol() const { return fields >> 16 & 0x7f; }
  FLOWRUN_WARP u32 next_state(u32 bits) const {
    return (fields >> 23) + low_bits(bits, state_bits());
  }
};

// How many of a table's 2^log states each symbol has; -1 is one state for a very rare symbol.
struct Distribution {
  static constexpr u32 kMostSymbols = 53;

  u32 log;
  u32 symbols;
  i16 counts[kMostSymbols];

  // Moves `bit` to the first whole byte after the description, which has fewer than 100.
  FLOWRUN_WARP bool read(const ZstdWindow& window, u32& bit, u32 largest_log, u32 most_symbols) {
    log = low_bits(window.bits(bit), 4) + 5;
    bit += 4;
    if (log > largest_log) return false;
    u32 done = 0;
    for (u32 left = 1U << log; left > 0;) {
      if (done >= most_symbols) return false;
      // A value up to left + 1 has this many bits, or one fewer if it is among the smallest.
      const u32 bits = highest_bit(left + 1) + 1;
      const u32 short_values = (1U << bits) - (left + 2);
      u32 value = low_bits(window.bits(bit), bits - 1);
      if (value >= short_values) {
        value = low_bits(window.bits(bit++), bits);
        if (value >> (bits - 1) != 0) value -= short_values;
      }
      bit += bits - 1;
      counts[done++] = static_cast<i16>(static_cast<i32>(value) - 1);
      left -= value == 0 ? 1 : value - 1;
      for (u32 zeros = 3; value == 1 && zeros == 3; bit += 2) {
        zeros = low_bits(window.bits(bit), 2);
        if (done + zeros > most_symbols) return false;
        for (u32 k = 0; k < zeros; ++k) counts[done++] = 0;
      }
    }
    symbols = done;
    bit = (bit + 7) / 8 * 8;
    return true;
  }

  FLOWRUN_WARP void set(const i8* given, u32 count, u32 given_log) {
    log = given_log;
    symbols = count;
    for (u32 k = 0; k < count; ++k) counts[k] = given[k];
  }

  FLOWRUN_WARP void set_to_one(u32 symbol) {
    log = 0;
    symbols = symbol + 1;
    for (u32 k = 0; k <= symbol; ++k) counts[k] = k == symbol ? 1 : 0;
  }

  // It uses up the counts. `extra_bits` has an entry for each symbol, if it is given.
  FLOWRUN_WARP void build(FseCell* table, const u8* extra_bits) {
    const u32 size = 1U << log;
    const u32 step = size / 2 + size / 8 + 3;
    u32 rare = size;
    for (u32 symbol = 0; symbol < symbols; ++symbol) {
      if (counts[symbol] < 0) table[--rare].fields = symbol;
    }
    for (u32 symbol = 0, at = 0; symbol < symbols; ++symbol) {
      const i32 count = counts[symbol];
      if (count < 0) counts[symbol] = 1;
      for (i32 k = 0; k < count; ++k) {
        table[at].fields = symbol;
        do {
          at = (at + step) & (size - 1);
        } while (at >= rare);
      }
    }
    for (u32 state = 0; state < size; ++state) {
      const u32 symbol = table[state].fields;
      const u32 number = counts[symbol]++;
      const u32 bits = log - highest_bit(number);
      const u32 extra = extra_bits == nullptr ? 0 : extra_bits[symbol];
      table[state] = FseCell::of(symbol, extra, bits, (number << bits) - size);
    }
  }
};

// zstd's bitstreams are read from their end, which is marked by a 1. Returns how many bits lie
// before that mark, or -1 if there is none.
FLOWRUN_WARP i32 bits_before_mark(Input in) {
  const u32 last = in.size > 0 ? in.data[in.size - 1] : 0;
  return last == 0 ? -1 : static_cast<i32>(8 * (in.size - 1) + highest_bit(last));
}

}  // namespace flowrun::decoders
