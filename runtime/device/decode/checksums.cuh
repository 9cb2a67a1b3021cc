// The checksums of decoded bytes. Those of stored bytes cost less on the host, which has just read
// them. All lanes call these, and all get the result.
#pragma once

#include "runtime/device/decode/bytes.cuh"

namespace flowrun::decoders {

// RFC 1950. The second sum counts each byte once for every byte from it to the end, so lanes may
// take any bytes in any order. With fewer than 2^27 of them, a lane's sums fit in 64 bits.
FLOWRUN_WARP u32 adler32(const u8* data, u32 bytes) {
  constexpr u32 kModulus = 65521;
  const u32 end = bytes - bytes % 8;
  u64 sum = 0;
  u64 weighted = 0;
  for (u32 at = 8 * own_lane(); at < end; at += 8 * kLanes) {
    const u64 word = load_word(data + at);
    u32 own_sum = 0;
    u32 own_weighted = 0;
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < 8; ++k) own_weighted += own_sum += static_cast<u8>(word >> 8 * k);
    sum += own_sum;
    weighted += own_weighted + u64{own_sum} * (bytes - at - 8);
  }
  if (const u32 at = end + own_lane(); at < bytes) {
    sum += data[at];
    weighted += data[at] * (bytes - at);
  }
  const u32 low = (sum_of_lanes(sum % kModulus) + 1) % kModulus;
  return (sum_of_lanes(weighted % kModulus) + bytes) % kModulus << 16 | low;
}

// RFC 1952. Remainders are polynomials over GF(2), whose constant term is the highest bit. Each
// lane takes a part, and multiplies its remainder by x to the number of bits that follow.
class Crc32 {
 public:
  FLOWRUN_WARP u32 of(const u8* data, u32 bytes) {
    const u32 lane = own_lane();
    for (u32 byte = lane; byte < 256; byte += kLanes) {
      u32 remainder = byte;
      for (int bit = 0; bit < 8; ++bit) remainder = times_x(remainder);
      table_[byte] = remainder;
    }
    sync_lanes();
    const u32 share = (bytes + 8 * kLanes - 1) / (8 * kLanes) * 8;
    const u32 end = smaller(bytes, (lane + 1) * share);
    u32 at = smaller(bytes, lane * share);
    u32 own = lane == 0 ? ~0U : 0;
    for (; at + 8 <= end; at += 8) {
      const u64 word = load_word(data + at);
      FLOWRUN_UNROLLED
      for (u32 k = 0; k < 8; ++k) own = with_byte(own, static_cast<u8>(word >> 8 * k));
    }
    for (; at < end; ++at) own = with_byte(own, data[at]);
    u32 power = 1U << (31 - 8);
    for (u32 later = bytes - end; later != 0; later /= 2, power = product(power, power)) {
      if (later % 2 == 1) own = product(own, power);
    }
    for (u32 apart = 1; apart < kLanes; apart *= 2) own ^= from_lane(own, lane ^ apart);
    return ~own;
  }

 private:
  FLOWRUN_WARP static u32 times_x(u32 a) { return a >> 1 ^ (a % 2 == 1 ? 0xedb88320 : 0); }

  FLOWRUN_WARP static u32 product(u32 a, u32 b) {
    u32 sum = 0;
    for (; b != 0; b <<= 1, a = times_x(a)) sum ^= b >> 31 == 1 ? a : 0;
    return sum;
  }

  FLOWRUN_WARP u32 with_byte(u32 remainder, u8 byte) const {
    return remainder >> 8 ^ table_[(remainder ^ byte) & 0xff];
  }

  u32 table_[256];
};

// XXH64 with a seed of 0. Its four accumulators are serial, so the other lanes only fetch for them.
class Xxh64 {
 public:
  FLOWRUN_WARP u64 of(const u8* data, u32 bytes) {
    u32 at = bytes - bytes % 32;
    u64 hash = (at > 0 ? of_stripes(data, at) : kPrime5) + bytes;
    for (; at + 8 <= bytes; at += 8)
      hash = rotated(hash ^ mixed(0, load_word(data + at) * kPrime2), 27) * kPrime1 + kPrime4;
    if (at + 4 <= bytes) {
      hash = rotated(hash ^ load_number(data + at, 4) * kPrime1, 23) * kPrime2 + kPrime3;
      at += 4;
    }
    for (; at < bytes; ++at) hash = rotated(hash ^ data[at] * kPrime5, 11) * kPrime1;
    hash = (hash ^ hash >> 33) * kPrime2;
    hash = (hash ^ hash >> 29) * kPrime3;
    return hash ^ hash >> 32;
  }

 private:
  static constexpr u64 kPrime1 = 0x9e3779b185ebca87;
  static constexpr u64 kPrime2 = 0xc2b2ae3d27d4eb4f;
  static constexpr u64 kPrime3 = 0x165667b19e3779f9;
  static constexpr u64 kPrime4 = 0x85ebca77c2b2ae63;
  static constexpr u64 kPrime5 = 0x27d4eb2f165667c5;
  static constexpr u32 kWords = 8 * kLanes;

  FLOWRUN_WARP static u64 rotated(u64 value, u32 by) { return value << by | value >> (64 - by); }
  FLOWRUN_WARP static u64 mixed(u64 sum, u64 term) { return rotated(sum + term, 31) * kPrime1; }

  FLOWRUN_WARP u64 of_stripes(const u8* data, u32 bytes) {
    const u32 lane = own_lane();
    u64 own = lane == 0 ? kPrime1 + kPrime2 : lane == 1 ? kPrime2 : lane == 2 ? 0 : 0 - kPrime1;
    for (u32 at = 0; at < bytes; at += 8 * kWords) {
      const u32 words = smaller(kWords, (bytes - at) / 8);
      FLOWRUN_UNROLLED
      for (u32 row = 0; row < kWords; row += kLanes) {
        const u32 k = row + lane;
        terms_[k] = k < words ? load_word(data + at + 8 * k) * kPrime2 : 0;
      }
      sync_lanes();
      for (u32 k = lane; lane < 4 && k < words; k += 4) own = mixed(own, terms_[k]);
      sync_lanes();
    }
    u64 sums[4];
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < 4; ++k) sums[k] = wide_from_lane(own, k);
    u64 hash =
        rotated(sums[0], 1) + rotated(sums[1], 7) + rotated(sums[2], 12) + rotated(sums[3], 18);
    FLOWRUN_UNROLLED
    for (const u64 sum : sums) hash = (hash ^ mixed(0, sum * kPrime2)) * kPrime1 + kPrime4;
    return hash;
  }

  u64 terms_[kWords];
};

}  // namespace flowrun::decoders
