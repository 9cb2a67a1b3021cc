// The blocks of a zstd frame (RFC 8878, section 3.1.1.2), without a dictionary.
//
// It needs no scratch. A block's literals are decoded to the very end of the frame's output, and a
// valid block uses each before it overwrites it.
#pragma once

#include "runtime/device/decode/checksums.cuh"
#include "runtime/device/decode/sequences.cuh"
#include "runtime/device/decode/tasks.hpp"
#include "runtime/device/decode/zstd_huffman.cuh"

namespace flowrun::decoders {

// One of the three numbers of a sequence: what its symbols stand for, and its predefined table.
struct ZstdAlphabet {
  u32 symbols;
  u32 largest_log;
  u32 usual_symbols;
  u32 usual_log;
  i8 usual_counts[Distribution::kMostSymbols];
  u8 extra_bits[Distribution::kMostSymbols];
  u32 least[Distribution::kMostSymbols];  // an offset's is 2 to its symbol
};

// clang-format off
FLOWRUN_TABLE ZstdAlphabet kZstdAlphabets[3] = {
    {36, 9, 36, 6,  // literal lengths
     {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1,
      -1, -1, -1, -1},
     {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11,
      12, 13, 14, 15, 16},
     {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18, 20, 22, 24, 28, 32, 40, 48, 64,
      128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536}},
    {32, 8, 29, 5,  // offsets
     {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1},
     {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
      26, 27, 28, 29, 30, 31},
     {}},
    {53, 9, 53, 6,  // match lengths
     {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1},
     {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
      1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
     {3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
      28, 29, 30, 31, 32, 33, 34, 35, 37, 39, 41, 43, 47, 51, 59, 67, 83, 99, 131, 259, 515, 1027,
      2051, 4099, 8195, 16387, 32771, 65539}}};
// clang-format on

class ZstdDecoder {
 public:
  FLOWRUN_WARP bool decode(const Decompression& task) {
    Input in{global(task.from), task.from_bytes};
    Output out{global(task.to), task.to_bytes, 0};
    Frame frame{task.largest_block, 0, false, {1, 4, 8}};
    for (bool is_last = false; !is_last;) {
      if (in.size < 3) return false;
      const u32 header = load_number(in.data, 3);
      const u32 kind = header >> 1 & 3;
      const u32 size = header >> 3;
      const u32 stored = kind == kRun ? 1 : size;
      is_last = header % 2 == 1;
      in = in.after(3);
      if (kind > kCompressed || stored > in.size || size > frame.largest_block) return false;
      if (kind == kCompressed) {
        const u32 before = out.filled;
        if (!decode_block(in.first(size), frame, out)) return false;
        if (out.filled - before > frame.largest_block) return false;
      } else if (kind == kRaw) {
        if (!append_bytes(out, in.first(size))) return false;
      } else {
        if (size > out.room()) return false;
        fill(out.next(), in.data[0], size);
        out.filled += size;
      }
      in = in.after(stored);
    }
    if (in.size > 0 || out.room() > 0) return false;
    return task.check == Check::none ||
           static_cast<u32>(hash_.of(out.data, out.size)) == task.checksum;
  }

 private:
  // The kinds of blocks and of literals, and then the ways to give a table.
  static constexpr u32 kRaw = 0, kRun = 1, kCompressed = 2;
  static constexpr u32 kPredefined = 0, kRepeated = 3;
  static constexpr u32 kLiterals = 0, kOffsets = 1, kMatches = 2;

  // What a block leaves to the next.
  struct Frame {
    u32 largest_block;
    u32 longest_code;  // of the literals; 0 until there is a code
    bool has_tables;
    u32 recent[3];  // distances, which only the first lane keeps
  };

  // A sequence, as far as the serial part takes it.
  struct alignas(16) Coded {
    u32 bit;  // of the window, just above its extra bits
    FseCell cells[3];
  };

  struct Sequences {
    Coded coded[kLanes];
    u32 distances[kLanes];
    Span span;
  };

  FLOWRUN_WARP static bool append_bytes(Output& out, Input bytes) {
    if (bytes.size > out.room()) return false;
    copy_forward(out.next(), bytes.data, bytes.size);
    out.filled += bytes.size;
    return true;
  }

  // Some versions of the library refuse a compressed block of the largest size.
  FLOWRUN_WARP bool decode_block(Input in, Frame& frame, Output& out) {
    Input literals{};
    if (in.size < 3 || in.size >= 128 << 10 || !take_literals(in, frame, out, literals))
      return false;
    if (in.size == 0) return false;
    const u32 first = in.data[0];
    if (first == 0) return in.size == 1 && append_bytes(out, literals);
    const u32 header = first < 128 ? 1 : first < 255 ? 2 : 3;
    if (in.size <= header) return false;
    const u32 count = header == 1   ? first
                      : header == 2 ? (first - 128) << 8 | in.data[1]
                                    : static_cast<u32>(load_number(in.data + 1, 2)) + 0x7f00;
    in = in.after(header);
    return count > 0 && take_tables(in, frame) &&
           decode_sequences(in, count, frame, literals, out) && append_bytes(out, literals);
  }

  FLOWRUN_WARP bool take_literals(Input& in, Frame& frame, const Output& out, Input& literals) {
    const u32 kind = in.data[0] & 3;
    const u32 layout = in.data[0] >> 2 & 3;
    const bool is_coded = kind >= kCompressed;
    const u32 header = is_coded ? larger(layout, 1) + 2 : layout % 2 == 0 ? 1 : layout / 2 + 2;
    if (header > in.size) return false;
    const u64 fields = load_number(in.data, header) >> (header == 1 ? 3 : 4);
    const u32 count = is_coded ? low_bits(fields, 4 * header - 2) : fields;
    const u32 stored = is_coded ? fields >> (4 * header - 2) : kind == kRun ? 1 : count;
    if (stored > in.size - header || count > smaller(out.room(), frame.largest_block)) return false;
    Input section = in.after(header).first(stored);
    in = in.after(header + stored);
    u8* const to = out.data + out.size - count;
    literals = {kind == kRaw ? section.data : to, count};
    if (kind == kRun) fill(to, section.data[0], count);
    if (kind == kCompressed) frame.longest_code = code_.read(section, window_, building_);
    return !is_coded ||
           (frame.longest_code > 0 && count > 0 &&
            code_.decode(section, layout > 0, frame.longest_code, to, count, decoding_));
  }

  FLOWRUN_WARP FseCell* table(u32 which) {
    return cells_ + (which == kLiterals ? 0 : which == kMatches ? 512 : 1024);
  }

  // The first lane reads the three descriptions, and three lanes then build a table each.
  FLOWRUN_WARP bool take_tables(Input& in, Frame& frame) {
    const u32 modes = in.data[0];
    const auto mode_of = [&](u32 which) { return modes >> (6 - 2 * which) & 3; };
    const i32 origin = window_.load(in, 1);
    u32 bit = 8 * (1 - origin);
    bool is_valid = modes % 4 == 0;
    for (u32 which = 0; own_lane() == 0 && which < 3 && is_valid; ++which) {
      is_valid = mode_of(which) == kRepeated ? frame.has_tables
                                             : read_distribution(which, mode_of(which), bit);
    }
    sync_lanes();
    const u32 bytes = from_lane(bit / 8 + origin, 0);
    if (any_lane(!is_valid) || bytes > in.size) return false;
    if (const u32 which = own_lane(); which < 3 && mode_of(which) != kRepeated)
      distributions_[which].build(table(which), kZstdAlphabets[which].extra_bits);
    in = in.after(bytes);
    frame.has_tables = true;
    return true;
  }

  FLOWRUN_WARP bool read_distribution(u32 which, u32 mode, u32& bit) {
    const ZstdAlphabet& alphabet = kZstdAlphabets[which];
    Distribution& distribution = distributions_[which];
    if (mode == kPredefined) {
      distribution.set(alphabet.usual_counts, alphabet.usual_symbols, alphabet.usual_log);
    } else if (mode == kRun) {
      const u32 symbol = window_.byte(bit / 8);
      bit += 8;
      if (symbol >= alphabet.symbols) return false;
      distribution.set_to_one(symbol);
    } else {
      return distribution.read(window_, bit, alphabet.largest_log, alphabet.symbols);
    }
    return true;
  }

  // Takes what it uses off `literals`.
  FLOWRUN_WARP bool decode_sequences(Input in, u32 count, Frame& frame, Input& literals,
                                     Output& out) {
    constexpr i32 kBehind = 480;  // 32 sequences and the first states take at most 360 bytes
    const u32 lane = own_lane();
    i32 bit = bits_before_mark(in);
    u32 states[3] = {};
    for (u32 done = 0; done < count; done += kLanes) {
      if (bit < 0) return false;
      const u32 now = smaller(kLanes, count - done);
      const i32 origin = window_.load(in, bit / 8 - kBehind);
      prefetch_from(in, origin - 1024);
      if (lane == 0) bit = 8 * origin + follow_states(states, bit - 8 * origin, done == 0, now);
      sync_lanes();
      bit = static_cast<i32>(from_lane(bit, 0));
      Sequence own{};
      i32 end = 0;
      if (lane < now) end = 8 * origin + read_numbers(sequences_.coded[lane], own);
      resolve_distances(own, now, frame);
      const u32 used = running_sum(own.literals);
      own.literals_at = used - own.literals;
      const bool is_last = done + lane + 1 == count;
      if (any_lane(end < 0 || (is_last && end > 0) || used > literals.size)) return false;
      if (!append(out, own, literals.data, sequences_.span)) return false;
      literals = literals.after(from_lane(used, kLanes - 1));
    }
    return true;
  }

  // The serial part only steps over the extra bits. Returns the bit that it has come down to.
  FLOWRUN_WARP i32 follow_states(u32 (&states)[3], u32 bit, bool is_first, u32 count) {
    FLOWRUN_UNROLLED
    for (u32 which = 0; which < 3; ++which) {
      const u32 log = distributions_[which].log;
      if (is_first) states[which] = low_bits(window_.bits(bit -= log), log);
    }
    for (u32 k = 0; k < count; ++k) {
      const FseCell literals = table(kLiterals)[states[kLiterals]];
      const FseCell offset = table(kOffsets)[states[kOffsets]];
      const FseCell match = table(kMatches)[states[kMatches]];
      sequences_.coded[k] = {bit, {literals, offset, match}};
      const FseCell all{literals.fields + offset.fields + match.fields};
      bit -= all.extra_bits() + all.state_bits();
      const u32 bits = window_.bits(bit);
      states[kOffsets] = offset.next_state(bits);
      states[kMatches] = match.next_state(bits >> offset.state_bits());
      states[kLiterals] = literals.next_state(bits >> (offset.state_bits() + match.state_bits()));
    }
    return static_cast<i32>(bit);
  }

  // It leaves the offset in place of the distance, and returns the last bit that it took.
  FLOWRUN_WARP i32 read_numbers(Coded coded, Sequence& sequence) const {
    u32 bit = coded.bit;
    const auto extra = [&](u32 which) {
      const u32 bits = coded.cells[which].extra_bits();
      return low_bits(window_.bits(bit -= bits), bits);
    };
    const auto least = [&](u32 which) {
      return kZstdAlphabets[which].least[coded.cells[which].symbol()];
    };
    sequence.distance = (1U << coded.cells[kOffsets].symbol()) + extra(kOffsets);
    sequence.match = least(kMatches) + extra(kMatches);
    sequence.literals = least(kLiterals) + extra(kLiterals);
    return static_cast<i32>(bit);
  }

  // An offset of up to 3 names a recent distance, and a later one in the list if there are no
  // literals. Three other offsets in a row replace the whole list, so the serial part starts late.
  FLOWRUN_WARP void resolve_distances(Sequence& own, u32 count, Frame& frame) {
    const u32 lane = own_lane();
    u32* const distances = sequences_.distances;
    const bool repeats = lane < count && own.distance <= 3;
    const u32 repeating = lanes_where(repeats);
    distances[lane] = repeats ? own.distance - (own.literals > 0 ? 1 : 0) : own.distance - 3;
    sync_lanes();
    u32(&recent)[3] = frame.recent;
    const u32 first = larger(repeating != 0 ? lowest_bit(repeating) : count, 3) - 3;
    for (u32 k = first; lane == 0 && k < count; ++k) {
      const u32 given = distances[k];
      const u32 rank = (repeating >> k & 1) != 0 ? given : 4;
      const u32 distance = rank == 0   ? recent[0]
                           : rank == 1 ? recent[1]
                           : rank == 2 ? recent[2]
                           : rank == 3 ? recent[0] - 1
                                       : given;
      if (rank >= 2) recent[2] = recent[1];
      if (rank >= 1) recent[1] = recent[0];
      distances[k] = recent[0] = distance;
    }
    sync_lanes();
    own.distance = lane < count ? distances[lane] : 0;
  }

  ZstdWindow window_;
  LiteralCode code_;
  Distribution distributions_[3];
  FseCell cells_[512 + 512 + 256];
  union {
    LiteralCode::Building building_;
    LiteralCode::Decoding decoding_;
    Sequences sequences_;
    Xxh64 hash_;
  };
};

}  // namespace flowrun::decoders
