// Deflate, from RFC 1951.
#pragma once

#include "runtime/device/decode/checksums.cuh"
#include "runtime/device/decode/sequences.cuh"
#include "runtime/device/decode/tasks.hpp"

namespace flowrun::decoders {

// A canonical prefix code. Among codes that are padded to 15 bits, shorter ones are smaller.
template <u32 kSymbols>
class PrefixCode {
 public:
  static constexpr u32 kLongest = 15;

  struct Found {
    u32 symbol;
    u32 length;  // 0 if the bits are no code
  };

  // One lane calls it. Returns false unless the code is complete, or is at most one code of one
  // bit and `may_be_single`.
  FLOWRUN_WARP bool build(const u8* lengths, u32 count, bool may_be_single) {
    for (u32& end : ends_) end = 0;
    for (u32 symbol = 0; symbol < count; ++symbol) ++ends_[lengths[symbol]];
    u32 limit = 0;
    u32 used = 0;
    for (u32 length = 1; length <= kLongest; ++length) {
      const u32 codes = ends_[length];
      limits_[length] = limit += codes << (kLongest - length);
      ends_[length] = used;
      used += codes;
    }
    for (u32 symbol = 0; symbol < count; ++symbol) {
      if (lengths[symbol] > 0) sorted_[ends_[lengths[symbol]]++] = symbol;
    }
    return limit == 1U << kLongest ||
           (may_be_single && used <= 1 && limit == used << (kLongest - 1));
  }

  // Among the codes of these lengths, if none that is shorter matches.
  FLOWRUN_WARP Found find(u32 bits, u32 shortest, u32 longest) const {
    const u32 code = reversed_bits(bits) >> (32 - kLongest);
    for (u32 length = shortest; length <= longest; ++length) {
      if (code >= limits_[length]) continue;
      const u32 later = (limits_[length] - 1 - code) >> (kLongest - length);
      return {sorted_[ends_[length] - 1 - later], length};
    }
    return {0, 0};
  }

 private:
  u32 limits_[kLongest + 1];  // the first padded code that is longer
  u32 ends_[kLongest + 1];    // of that length's symbols in `sorted_`
  u16 sorted_[kSymbols];
};

// The order in which a header gives the lengths of the codes for code lengths.
FLOWRUN_TABLE u8 kOrderOfLengths[19] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                        11, 4,  12, 3, 13, 2, 14, 1, 15};

class DeflateDecoder {
 public:
  FLOWRUN_WARP bool decode(const Decompression& task) {
    const Input in{global(task.from), task.from_bytes};
    Output out{global(task.to), task.to_bytes, 0};
    u32 bit = 0;
    u32 tables = kStored;  // the kind of block that they were last built for
    for (bool is_last = false; !is_last;) {
      Reader reader{window_, window_.load(in, bit / 8), bit};
      is_last = reader.take(1) == 1;
      const u32 kind = reader.take(2);
      bit += 3;
      if (kind > kDynamic || bit > 8 * in.size) return false;
      if (kind == kStored) {
        if (!copy_block(in, bit, out)) return false;
        continue;
      }
      if (kind == kDynamic || tables != kFixed) {
        if (any_lane(own_lane() == 0 && !read_codes(reader, kind))) return false;
        bit = from_lane(reader.position(), 0);
        fill_tables();
        tables = kind;
      }
      if (!decode_block(in, bit, out)) return false;
    }
    if ((bit + 7) / 8 != in.size || out.room() > 0) return false;
    if (task.check == Check::adler32) return adler32(out.data, out.size) == task.checksum;
    return task.check == Check::none || crc_.of(out.data, out.size) == task.checksum;
  }

 private:
  static constexpr u32 kStored = 0, kFixed = 1, kDynamic = 2;
  static constexpr u32 kWindowBytes = 512;  // the longest header has 287
  static constexpr u32 kMostLiterals = 512;
  static constexpr u32 kLengthSymbols = 288, kDistanceSymbols = 32;
  static constexpr u32 kLengthTableBits = 10, kDistanceTableBits = 8;

  // An entry of a table has its code's length in the low byte, or 0 if the table is too small for
  // it. Above that are the number of extra bits, its meaning, and the value that those bits add to.
  // The fixed code has some symbols with no meaning.
  enum Meaning : u32 { kLiteral = 1 << 12, kNumber = 1 << 13, kEnd = 1 << 14 };

  FLOWRUN_WARP static u32 entry_for(u32 meaning, u32 value, u32 extra_bits) {
    return value << 16 | meaning | extra_bits << 8;
  }

  FLOWRUN_WARP static u32 length_entry(PrefixCode<kLengthSymbols>::Found found) {
    if (found.length == 0 || found.symbol > 285) return found.length;
    if (found.symbol <= 256)
      return entry_for(found.symbol == 256 ? kEnd : kLiteral, found.symbol, 0) | found.length;
    const u32 k = found.symbol - 257;
    const u32 extra = k < 8 || k == 28 ? 0 : k / 4 - 1;
    const u32 least = k < 8 ? k + 3 : k == 28 ? 258 : ((4 + k % 4) << extra) + 3;
    return entry_for(kNumber, least, extra) | found.length;
  }

  FLOWRUN_WARP static u32 distance_entry(PrefixCode<kDistanceSymbols>::Found found) {
    const u32 k = found.symbol;
    if (found.length == 0 || k > 29) return found.length;
    const u32 extra = k < 4 ? 0 : k / 2 - 1;
    return entry_for(kNumber, k < 4 ? k + 1 : ((2 + k % 2) << extra) + 1, extra) | found.length;
  }

  // It holds the next bits in a register, so that only a table's entry lies between two symbols.
  class Reader {
   public:
    FLOWRUN_WARP Reader(const Window<kWindowBytes>& window, i32 origin, u32 bit)
        : window_{window}, origin_{origin} {
      const u32 at = bit - 8 * origin;
      next_ = at / 32 + 1;
      held_ = 32 - at % 32;
      bits_ = window.word(at / 32) >> at % 32;
    }

    // At least 32.
    FLOWRUN_WARP u32 peek() {
      if (held_ < 32) {
        bits_ |= u64{window_.word(next_++)} << held_;
        held_ += 32;
      }
      return static_cast<u32>(bits_);
    }
    FLOWRUN_WARP void skip(u32 count) {
      bits_ >>= count;
      held_ -= count;
    }
    FLOWRUN_WARP u32 take(u32 count) {
      const u32 value = low_bits(peek(), count);
      skip(count);
      return value;
    }
    // The length or distance of the code that was peeked at.
    FLOWRUN_WARP u32 take_number(u32 entry) {
      const u32 length = entry & 0xff;
      const u32 extra = entry >> 8 & 15;
      const u32 value = (entry >> 16) + low_bits(static_cast<u32>(bits_) >> length, extra);
      skip(length + extra);
      return value;
    }

    FLOWRUN_WARP bool has_a_match() const { return next_ + 2 <= kWindowBytes / 4; }
    FLOWRUN_WARP u32 position() const { return 8 * origin_ + 32 * next_ - held_; }

   private:
    const Window<kWindowBytes>& window_;
    i32 origin_;
    u32 next_;  // word of the window
    u32 held_;
    u64 bits_;
  };

  FLOWRUN_WARP static bool copy_block(Input in, u32& bit, Output& out) {
    const u32 at = (bit + 7) / 8 + 4;
    if (at > in.size) return false;
    const u32 bytes = load_number(in.data + at - 4, 2);
    if ((bytes ^ load_number(in.data + at - 2, 2)) != 0xffff) return false;
    if (bytes > in.size - at || bytes > out.room()) return false;
    copy_forward(out.next(), in.data + at, bytes);
    out.filled += bytes;
    bit = 8 * (at + bytes);
    return true;
  }

  // The first lane does this and the next alone.
  FLOWRUN_WARP bool read_codes(Reader& reader, u32 kind) {
    u32 lengths = kLengthSymbols;
    u32 distances = kDistanceSymbols;
    if (kind == kFixed) {
      for (u32 k = 0; k < lengths + distances; ++k)
        code_lengths_[k] = k >= lengths ? 5 : k < 144 || k >= 280 ? 8 : k < 256 ? 9 : 7;
    } else {
      lengths = reader.take(5) + 257;
      distances = reader.take(5) + 1;
      if (lengths > 286 || distances > 30 || !read_code_lengths(reader, lengths + distances))
        return false;
    }
    return code_lengths_[256] > 0 && length_code_.build(code_lengths_, lengths, false) &&
           distance_code_.build(code_lengths_ + lengths, distances, true);
  }

  // They have a code of their own, which borrows the room of the distances'.
  FLOWRUN_WARP bool read_code_lengths(Reader& reader, u32 count) {
    const u32 given = reader.take(4) + 4;
    for (u32 k = 0; k < 19; ++k) code_lengths_[kOrderOfLengths[k]] = k < given ? reader.take(3) : 0;
    if (!distance_code_.build(code_lengths_, 19, false)) return false;
    for (u32 done = 0; done < count;) {
      const auto [symbol, bits] = distance_code_.find(reader.peek(), 1, 7);
      reader.skip(bits);
      if (symbol < 16) {
        code_lengths_[done++] = symbol;
        continue;
      }
      const u32 end = done + (symbol == 18 ? 11 + reader.take(7) : 3 + reader.take(symbol - 14));
      if (end > count || (symbol == 16 && done == 0)) return false;
      const u8 length = symbol == 16 ? code_lengths_[done - 1] : 0;
      while (done < end) code_lengths_[done++] = length;
    }
    return true;
  }

  FLOWRUN_WARP void fill_tables() {
    sync_lanes();
    for (u32 bits = own_lane(); bits < 1 << kLengthTableBits; bits += kLanes)
      length_table_[bits] = length_entry(length_code_.find(bits, 1, kLengthTableBits));
    for (u32 bits = own_lane(); bits < 1 << kDistanceTableBits; bits += kLanes)
      distance_table_[bits] = distance_entry(distance_code_.find(bits, 1, kDistanceTableBits));
  }

  struct Parsed {
    u32 count;
    bool has_ended;
    bool is_damaged;
  };

  FLOWRUN_WARP bool decode_block(Input in, u32& bit, Output& out) {
    for (;;) {
      const i32 origin = window_.load(in, bit / 8);
      prefetch_from(in, origin + kWindowBytes);
      Reader reader{window_, origin, bit};
      const Parsed parsed = own_lane() == 0 ? parse(reader) : Parsed{};
      sync_lanes();
      bit = from_lane(reader.position(), 0);
      if (any_lane(parsed.is_damaged) || bit > 8 * in.size) return false;
      const bool has_one = own_lane() < from_lane(parsed.count, 0);
      if (!append<false>(out, has_one ? parsed_[own_lane()] : Sequence{}, literals_, span_))
        return false;
      if (any_lane(parsed.has_ended)) return true;
    }
  }

  // A run is stored as many matches of 258 bytes, which are joined again.
  FLOWRUN_WARP Parsed parse(Reader& reader) {
    Parsed parsed{0, false, false};
    Sequence last{};
    u32 literals = 0;
    u32 literals_at = 0;
    while (parsed.count < kLanes && literals < kMostLiterals && reader.has_a_match()) {
      u32 bits = reader.peek();
      u32 entry = length_table_[low_bits(bits, kLengthTableBits)];
      if (entry == 0) entry = length_entry(length_code_.find(bits, kLengthTableBits + 1, 15));
      if ((entry & kLiteral) != 0) {
        literals_[literals++] = entry >> 16;
        reader.skip(entry & 0xff);
        continue;
      }
      const u32 match = reader.take_number(entry);
      if ((entry & kNumber) == 0) {
        parsed.has_ended = true;
        parsed.is_damaged = (entry & kEnd) == 0;
        break;
      }
      bits = reader.peek();
      entry = distance_table_[low_bits(bits, kDistanceTableBits)];
      if (entry == 0) entry = distance_entry(distance_code_.find(bits, kDistanceTableBits + 1, 15));
      if ((entry & kNumber) == 0) return {0, true, true};
      const u32 distance = reader.take_number(entry);
      if (distance == last.distance && literals == literals_at) {
        parsed_[parsed.count - 1].match = last.match += match;
      } else {
        parsed_[parsed.count++] = last = {literals_at, literals - literals_at, match, distance};
        literals_at = literals;
      }
    }
    if (literals > literals_at)
      parsed_[parsed.count++] = {literals_at, literals - literals_at, 0, 0};
    return parsed;
  }

  Window<kWindowBytes> window_;
  Sequence parsed_[kLanes];
  union {
    Span span_;
    Crc32 crc_;
  };
  u8 literals_[kMostLiterals];
  u8 code_lengths_[kLengthSymbols + kDistanceSymbols];
  PrefixCode<kLengthSymbols> length_code_;
  PrefixCode<kDistanceSymbols> distance_code_;
  u32 length_table_[1 << kLengthTableBits];
  u32 distance_table_[1 << kDistanceTableBits];
};

}  // namespace flowrun::decoders
