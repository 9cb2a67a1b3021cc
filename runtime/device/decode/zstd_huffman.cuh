// The prefix code of zstd's literals (RFC 8878, section 4.2).
#pragma once

#include "runtime/device/decode/zstd_fse.cuh"

namespace flowrun::decoders {

// It lasts from block to block. What it needs only for a while is apart, to share room with others.
class LiteralCode {
 public:
  static constexpr u32 kLongest = 11;
  static constexpr u32 kStreams = 4;

  struct Building {
    Distribution distribution;
    FseCell cells[64];
    u8 weights[256];
    u16 firsts[256];          // each symbol's first entry in the table
    u16 nexts[kLongest + 2];  // likewise, for the next symbol of each weight
  };

  struct Decoding {
    static constexpr u32 kSymbols = 160;  // of each stream at a time; they take up to 220 bytes
    Window<256> windows[kStreams];
    u8 symbols[kStreams][kSymbols];
  };

  // Takes the code's description off `in`. Returns the longest code's length, or 0 if it is
  // damaged.
  FLOWRUN_WARP u32 read(Input& in, ZstdWindow& window, Building& room) {
    if (in.size == 0) return 0;
    const u32 header = in.data[0];
    const u32 bytes = header < 128 ? header : (header - 127 + 1) / 2;
    if (bytes >= in.size) return 0;
    const Input description = in.after(1).first(bytes);
    in = in.after(1 + bytes);
    const u32 start = -window.load(description, 0);
    u32 symbols = 0;
    u32 longest = 0;
    if (own_lane() == 0) {
      if (header < 128) {
        symbols = decode_weights(window, 8 * start, bits_before_mark(description), room);
      } else {
        for (; symbols < header - 127; ++symbols)
          room.weights[symbols] =
              window.byte(start + symbols / 2) >> (symbols % 2 == 0 ? 4 : 0) & 15;
      }
      longest = place_symbols(symbols++, room);
    }
    sync_lanes();
    longest = from_lane(longest, 0);
    symbols = from_lane(symbols, 0);
    for (u32 symbol = own_lane(); longest > 0 && symbol < symbols; symbol += kLanes) {
      const u32 weight = room.weights[symbol];
      u16* const entries = table_ + room.firsts[symbol];
      for (u32 k = 0; k < (1U << weight) / 2; ++k)
        entries[k] = symbol << 8 | (longest + 1 - weight);
    }
    sync_lanes();
    return longest;
  }

  // Eight lanes fetch and store for each of the streams, of which there are one or four.
  FLOWRUN_WARP bool decode(Input in, bool is_split, u32 longest, u8* to, u32 count,
                           Decoding& room) const {
    constexpr u32 kEach = kLanes / kStreams;
    const u32 stream = own_lane() / kEach;
    if (is_split) {
      if (count < 6 || in.size < 10) return false;
      u32 begin = 6;
      for (u32 k = 0; k < stream; ++k) begin += load_number(in.data + 2 * k, 2);
      const u32 end = stream < 3 ? begin + load_number(in.data + 2 * stream, 2) : in.size;
      if (any_lane(begin >= end || end > in.size)) return false;
      in = in.first(end).after(begin);
      const u32 share = (count + 3) / 4;
      to += stream * share;
      count = stream < 3 ? share : count - 3 * share;
    }
    const bool is_used = is_split || stream == 0;
    i32 bit = is_used ? bits_before_mark(in) : 0;
    if (!is_used) count = 0;
    while (any_lane(count > 0) && !any_lane(bit < 0)) {
      const u32 now = smaller(count, Decoding::kSymbols);
      const i32 origin = room.windows[stream].load<kEach>(in, bit / 8 - 236);
      if (own_lane() % kEach == 0) {
        bit = 8 * origin + decode_some(room.windows[stream], bit - 8 * origin, longest,
                                       room.symbols[stream], now);
      }
      sync_lanes();
      bit = static_cast<i32>(from_lane(bit, stream * kEach));
      for (u32 k = own_lane() % kEach; k < now; k += kEach) to[k] = room.symbols[stream][k];
      to += now;
      count -= now;
    }
    sync_lanes();
    return !any_lane(bit != 0);
  }

 private:
  // Two states take turns until one would need bits from before the stream's start. Returns how
  // many weights there are, or 0. `start` is a bit of the window, and `bits` count from it.
  FLOWRUN_WARP static u32 decode_weights(const ZstdWindow& window, u32 start, i32 bits,
                                         Building& room) {
    u32 first = start;
    if (bits < 0 || !room.distribution.read(window, first, 6, kLongest + 1)) return 0;
    room.distribution.build(room.cells, nullptr);
    const u32 log = room.distribution.log;
    u32 bit = start + bits;
    if (bit < first + 2 * log) return 0;
    u32 state = low_bits(window.bits(bit -= log), log);
    u32 other = low_bits(window.bits(bit -= log), log);
    for (u32 count = 0; count + 2 <= 255;) {
      const FseCell cell = room.cells[state];
      room.weights[count++] = cell.symbol();
      if (bit < first + cell.state_bits()) {
        room.weights[count++] = room.cells[other].symbol();
        return count;
      }
      state = other;
      other = cell.next_state(window.bits(bit -= cell.state_bits()));
    }
    return 0;
  }

  // A symbol of weight w has 2^(w - 1) entries, and the lightest come first. One more symbol than
  // is given fills the table up. Returns as `read` does.
  FLOWRUN_WARP static u32 place_symbols(u32 given, Building& room) {
    for (u16& next : room.nexts) next = 0;
    u32 total = 0;
    for (u32 symbol = 0; symbol < given; ++symbol) total += (1U << room.weights[symbol]) / 2;
    if (total == 0 || total >= 1U << kLongest) return 0;
    const u32 longest = highest_bit(total) + 1;
    const u32 rest = (1U << longest) - total;
    if (count_bits(rest) != 1) return 0;
    room.weights[given] = highest_bit(rest) + 1;
    for (u32 symbol = 0; symbol <= given; ++symbol)
      room.nexts[room.weights[symbol] + 1] += (1U << room.weights[symbol]) / 2;
    if (room.nexts[2] == 0) return 0;  // no code is of the longest length
    for (u32 weight = 1; weight <= kLongest; ++weight) room.nexts[weight] += room.nexts[weight - 1];
    for (u32 symbol = 0; symbol <= given; ++symbol) {
      const u32 weight = room.weights[symbol];
      room.firsts[symbol] = room.nexts[weight];
      room.nexts[weight] += (1U << weight) / 2;
    }
    return longest;
  }

  // Returns the bit of the window that it has come down to.
  FLOWRUN_WARP i32 decode_some(const Window<256>& window, u32 bit, u32 longest, u8* to,
                               u32 count) const {
    constexpr u32 kInAWord = 64 / kLongest;
    for (u32 done = 0; done < count; done += kInAWord) {
      u64 bits = u64{window.bits(bit - 32)} << 32 | window.bits(bit - 64);
      FLOWRUN_UNROLLED
      for (u32 k = 0; k < kInAWord; ++k) {
        const u32 entry = table_[static_cast<u32>(bits >> 32) >> (32 - longest)];
        to[done + k] = entry >> 8;
        bits <<= entry & 0xff;
        if (done + k < count) bit -= entry & 0xff;
      }
    }
    return static_cast<i32>(bit);
  }

  u16 table_[1 << kLongest];  // a symbol, and its code's length in the low byte
};

}  // namespace flowrun::decoders
