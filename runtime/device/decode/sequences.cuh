// The back end of all three decoders. Each has one lane parse up to 32 sequences, which is serial
// but touches only shared memory. All lanes then write their bytes together here, and so wait for
// the GPU's memory once for many sequences.
#pragma once

#include "runtime/device/decode/bytes.cuh"

namespace flowrun::decoders {

// Some literal bytes, and then a match: a copy of what lies `distance` before it.
struct alignas(16) Sequence {
  u32 literals_at;
  u32 literals;
  u32 match;
  u32 distance;
};

struct Output {
  u8* data;
  u32 size;
  u32 filled;

  FLOWRUN_WARP u8* next() const { return data + filled; }
  FLOWRUN_WARP u32 room() const { return size - filled; }
};

// In shared memory: a few neighbouring sequences' bytes, while they are put together.
struct Span {
  static constexpr u32 kBytes = 32 * kLanes;

  // Where a sequence's bytes come from, by their place in the span.
  struct alignas(16) Sources {
    u32 match_at;
    u32 to_literal;  // add this to a place, modulo 2^32
    u32 distance;
  };

  Sources sources[kLanes];
  u32 starts[kLanes];  // a bit for each byte that starts a sequence
  u8 bytes[kBytes];
};

// Fetches every byte of the span that is a literal or lies in the output before it. A lane takes
// every 32nd byte, so its work doesn't depend on the sequences' lengths.
FLOWRUN_WARP void gather(Span& span, u32 bytes, const u8* literals, const u8* to) {
  constexpr u32 kInFlight = 4;
  const u32 lane = own_lane();
  u32 started = 0;
  for (u32 row = 0; row * kLanes < bytes; row += kInFlight) {
    u8 fetched[kInFlight];
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < kInFlight; ++k) {
      const u32 at = (row + k) * kLanes + lane;
      const u32 starts = span.starts[row + k];
      const Span::Sources own = span.sources[started + count_bits(starts << (31 - lane)) - 1];
      started += count_bits(starts);
      const bool is_literal = at < own.match_at;
      const i32 offset = static_cast<i32>(is_literal ? at + own.to_literal : at - own.distance);
      const u8* from = is_literal ? literals : to;
      fetched[k] = at < bytes && (is_literal || offset < 0) ? from[offset] : 0;
    }
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < kInFlight; ++k) span.bytes[(row + k) * kLanes + lane] = fetched[k];
  }
  sync_lanes();
}

// What matches take from within the span may come from an earlier match, so they go in order.
FLOWRUN_WARP void copy_near_matches(Span& span, u32 match_at, u32 match, u32 distance) {
  const u32 first = larger(match_at, distance);
  const u32 end = match_at + match;
  const u32 packed = (end - first) << 20 | distance << 10 | first;
  for (u32 waiting = lanes_where(first < end); waiting != 0; waiting &= waiting - 1) {
    const u32 next = from_lane(packed, lowest_bit(waiting));
    const u32 period = low_bits(next >> 10, 10);
    u8* const to = span.bytes + low_bits(next, 10);
    const u8* const from = to - period;
    const u32 bytes = next >> 20;
    if (bytes <= period) {
      for (u32 k = own_lane(); k < bytes; k += kLanes) to[k] = from[k];
    } else {
      for (u32 k = own_lane(); k < bytes; k += kLanes) to[k] = from[k % period];
    }
    sync_lanes();
  }
}

// `members` are the lanes whose sequences make up these bytes, and `begin` is where this lane's
// starts among them.
FLOWRUN_WARP void write_span(Span& span, u8* to, u32 bytes, const u8* literals, u32 members,
                             Sequence own, u32 begin) {
  const u32 lane = own_lane();
  const bool is_member = (members >> lane & 1) != 0;
  const u32 match_at = begin + own.literals;
  span.starts[lane] = 0;
  sync_lanes();
  if (is_member) {
    set_bits(span.starts[begin / 32], 1U << begin % 32);
    span.sources[lane - lowest_bit(members)] = {match_at, own.literals_at - begin, own.distance};
    if (own.distance > match_at) prefetch(to - (own.distance - match_at));
  }
  sync_lanes();
  gather(span, bytes, literals, to);
  copy_near_matches(span, match_at, is_member ? own.match : 0, own.distance);
  for (u32 at = lane; at < bytes; at += kLanes) to[at] = span.bytes[at];
  sync_lanes();
}

// A long match. What it has written repeats too, so each copy can be twice the last.
FLOWRUN_WARP void repeat(u8* to, u32 distance, u32 bytes) {
  constexpr u32 kSeed = 4 * kLanes;
  const u8* const from = to - distance;
  if (distance == 1) return fill(to, *from, bytes);
  u32 done = 0;
  if (distance < kSeed) {
    done = smaller(bytes, kSeed);
    for (u32 k = own_lane(); k < done; k += kLanes) to[k] = from[k % distance];
    sync_lanes();
  }
  while (done < bytes) {
    const u32 back = done - done % distance + distance;
    const u32 count = smaller(back, bytes - done);
    copy_forward(to + done, to + done - back, count);
    done += count;
  }
}

// Appends each lane's sequence in turn. Returns false, and writes nothing, if they don't fit or
// reach back too far.
//
// Empty sequences must come last, and one with no match must have no distance. The literals must
// exist. They may lie further on in the output itself, as long as none is overwritten before it is
// used; if one is, the result is wrong but the call is safe.
template <bool kLiteralsAreGlobal = true>
FLOWRUN_WARP bool append(Output& out, Sequence own, const u8* literals, Span& span) {
  const u32 size = own.literals + own.match;
  const u32 end = running_sum(size);
  const u32 begin = end - size;
  const bool reaches_too_far = own.distance - 1 >= out.filled + begin + own.literals;
  if (any_lane(end > out.room() || (own.match > 0 && reaches_too_far))) return false;
  const u32 total = from_lane(end, kLanes - 1);
  for (u32 done = 0; done < total;) {
    u8* const to = out.next() + done;
    const u32 left = lanes_where(size > 0 && begin >= done);
    const u32 members = left & lanes_where(end - done <= Span::kBytes);
    if (members != 0) {
      const u32 bytes = from_lane(end, highest_bit(members)) - done;
      write_span(span, to, bytes, literals, members, own, begin - done);
      done += bytes;
      continue;
    }
    const u32 lane = lowest_bit(left);
    const u8* const from = literals + from_lane(own.literals_at, lane);
    const u32 count = from_lane(own.literals, lane);
    const u32 match = from_lane(own.match, lane);
    if constexpr (kLiteralsAreGlobal) {
      copy_forward(to, from, count);
    } else {
      for (u32 k = own_lane(); k < count; k += kLanes) to[k] = from[k];
      sync_lanes();
    }
    if (match > 0) repeat(to + count, from_lane(own.distance, lane), match);
    done += count + match;
  }
  out.filled += total;
  return true;
}

}  // namespace flowrun::decoders
