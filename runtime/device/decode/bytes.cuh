// How a warp reads and moves runs of bytes that start anywhere.
#pragma once

#include "runtime/device/decode/lanes.cuh"

namespace flowrun::decoders {

FLOWRUN_WARP u32 misalignment(const u8* at, u32 of = 8) {
  return static_cast<u32>(reinterpret_cast<u64>(at)) % of;
}

// It touches only the aligned words that hold those 8 bytes.
FLOWRUN_WARP u64 load_word(const u8* from) {
  const u32 skew = misalignment(from);
  const u64* words = global(reinterpret_cast<const u64*>(from - skew));
  const u64 low = words[0];
  const u64 high = skew == 0 ? 0 : words[1];
  return low >> 8 * skew | high << 1 << (63 - 8 * skew);
}

// A little-endian number of up to 8 bytes.
FLOWRUN_WARP u64 load_number(const u8* from, u32 bytes) {
  u64 value = 0;
  for (u32 k = 0; k < bytes; ++k) value |= u64{from[k]} << 8 * k;
  return value;
}

// Fewer bytes than there are lanes.
FLOWRUN_WARP void copy_few(u8* to, const u8* from, u32 bytes) {
  const u32 lane = own_lane();
  const u8 byte = lane < bytes ? from[lane] : 0;
  sync_lanes();
  if (lane < bytes) to[lane] = byte;
  sync_lanes();
}

// The two may overlap if `to` comes first. All lanes see the result.
FLOWRUN_WARP void copy_forward(u8* to, const u8* from, u32 bytes) {
  constexpr u32 kInFlight = 4;
  if (bytes < kLanes) return copy_few(to, from, bytes);
  const u32 head = (8 - misalignment(to)) % 8;
  const u32 end = bytes - (bytes - head) % 8;
  if (head > 0) copy_few(to, from, head);
  for (u32 done = head; done < end; done += 8 * kLanes * kInFlight) {
    const u32 first = done + 8 * own_lane();
    u64 words[kInFlight];
    FLOWRUN_UNROLLED
    for (u32 k = 0, at = first; k < kInFlight; ++k, at += 8 * kLanes)
      words[k] = at < end ? load_word(from + at) : 0;
    sync_lanes();
    FLOWRUN_UNROLLED
    for (u32 k = 0, at = first; k < kInFlight; ++k, at += 8 * kLanes) {
      if (at < end) *reinterpret_cast<u64*>(to + at) = words[k];
    }
    sync_lanes();
  }
  if (end < bytes) copy_few(to + end, from + end, bytes - end);
}

FLOWRUN_WARP void fill(u8* to, u8 byte, u32 bytes) {
  const u32 lane = own_lane();
  const u32 head = smaller(bytes, (8 - misalignment(to)) % 8);
  const u32 end = bytes - (bytes - head) % 8;
  if (lane < head) to[lane] = byte;
  for (u32 at = head + 8 * lane; at < end; at += 8 * kLanes)
    *reinterpret_cast<u64*>(to + at) = byte * 0x0101010101010101UL;
  if (end + lane < bytes) to[end + lane] = byte;
  sync_lanes();
}

// A compressed stream, or a part of one.
struct Input {
  const u8* data;
  u32 size;

  FLOWRUN_WARP Input after(u32 bytes) const { return {data + bytes, size - bytes}; }
  FLOWRUN_WARP Input first(u32 bytes) const { return {data, bytes}; }
};

// A copy of part of an input in shared memory, where one lane can walk through it with no misses
// and no checks. What it shows beyond the input's ends is arbitrary, so a decoder checks afterwards
// that it has used none of that.
template <u32 kBytes>
struct Window {
  union {
    u64 words[kBytes / 8];
    u32 halves[kBytes / 4];
    u8 bytes[kBytes];
  };

  // `kLoaders` neighbouring lanes load each window, and all lanes call this together. Returns the
  // place in the input of the window's first byte, which is at most 7 before `first`.
  template <u32 kLoaders = kLanes>
  FLOWRUN_WARP i32 load(Input input, i32 first) {
    constexpr u32 kEach = kBytes / 8 / kLoaders;
    const u32 loader = own_lane() % kLoaders;
    const i32 origin = first - static_cast<i32>((misalignment(input.data) + first) % 8);
    u64 own[kEach];
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < kEach; ++k) {
      const i32 at = origin + static_cast<i32>(8 * (k * kLoaders + loader));
      const bool is_inside = at > -8 && at < static_cast<i32>(input.size);
      own[k] = is_inside ? *global(reinterpret_cast<const u64*>(input.data + at)) : 0;
    }
    sync_lanes();
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < kEach; ++k) words[k * kLoaders + loader] = own[k];
    sync_lanes();
    return origin;
  }

  FLOWRUN_WARP u32 byte(u32 at) const { return bytes[at]; }
  FLOWRUN_WARP u32 word(u32 number) const { return halves[number]; }
  // The 32 bits from this one up. It reads up to 8 bytes from that bit's.
  FLOWRUN_WARP u32 bits(u32 at) const { return shifted_pair(word(at / 32), word(at / 32 + 1), at); }
};

// Has the next kilobyte on its way, if there is one. `at` may lie outside the input.
FLOWRUN_WARP void prefetch_from(Input input, i32 at) {
  const u32 own = at + 32 * own_lane();
  if (own < input.size) prefetch(input.data + own);
}

}  // namespace flowrun::decoders
