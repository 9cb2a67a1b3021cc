// The passes that follow decompression. `Threads` share one task, and each takes every so many
// units.
#pragma once

#include "runtime/device/decode/bytes.cuh"
#include "runtime/device/decode/tasks.hpp"

namespace flowrun::decoders {

struct Threads {
  u32 own;
  u32 count;
};

struct alignas(16) TwoWords {
  u64 low, high;
};

// Bit j of byte k becomes bit k of byte j. Each round swaps two corners of larger squares.
FLOWRUN_WARP u64 transposed_bits(u64 square) {
  const auto swap = [&](u64 corners, u32 apart) {
    const u64 differing = (square ^ square >> apart) & corners;
    square ^= differing | differing << apart;
  };
  swap(0x00aa00aa00aa00aa, 7);
  swap(0x0000cccc0000cccc, 14);
  swap(0x00000000f0f0f0f0, 28);
  return square;
}

// One block of planes.
struct Planes {
  const u8* data;
  u32 items;
  bool of_bits;

  // One byte of each of a group's eight items.
  FLOWRUN_WARP u64 eight(u32 group, u32 byte) const {
    const u8* const plane = data + byte * items;
    if (!of_bits) return load_word(plane + 8 * group);
    u64 rows = 0;
    FLOWRUN_UNROLLED
    for (u32 bit = 0; bit < 8; ++bit) rows |= u64{plane[bit * (items / 8) + group]} << 8 * bit;
    return transposed_bits(rows);
  }
};

template <u32 kItemBytes>
FLOWRUN_WARP void join_aligned_group(const Planes& planes, u32 group, u8* to) {
  u64 eights[kItemBytes];
  u64 words[kItemBytes] = {};
  FLOWRUN_UNROLLED
  for (u32 byte = 0; byte < kItemBytes; ++byte) eights[byte] = planes.eight(group, byte);
  FLOWRUN_UNROLLED
  for (u32 at = 0; at < 8 * kItemBytes; ++at)
    words[at / 8] |= (eights[at % kItemBytes] >> 8 * (at / kItemBytes) & 0xff) << 8 * (at % 8);
  if constexpr (kItemBytes == 1) {
    *reinterpret_cast<u64*>(to) = words[0];
  } else {
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < kItemBytes; k += 2)
      reinterpret_cast<TwoWords*>(to)[k / 2] = {words[k], words[k + 1]};
  }
}

FLOWRUN_WARP void join_group(const Planes& planes, u32 group, u32 item_bytes, u8* to) {
  if (item_bytes == 1 && misalignment(to) == 0) return join_aligned_group<1>(planes, group, to);
  if (misalignment(to, 16) == 0) {
    if (item_bytes == 2) return join_aligned_group<2>(planes, group, to);
    if (item_bytes == 4) return join_aligned_group<4>(planes, group, to);
    if (item_bytes == 8) return join_aligned_group<8>(planes, group, to);
  }
  for (u32 byte = 0; byte < item_bytes; ++byte) {
    const u64 eight = planes.eight(group, byte);
    FLOWRUN_UNROLLED
    for (u32 item = 0; item < 8; ++item) to[item * item_bytes + byte] = eight >> 8 * item;
  }
}

// A unit is a group of eight items. What fills no item, or for bits no group, is only copied.
FLOWRUN_WARP void join_planes(const Rearrangement& task, Threads threads) {
  const u32 bytes = task.bytes, block_bytes = task.block_bytes, item_bytes = task.item_bytes;
  const u32 planar_bytes = task.planar_bytes;
  const bool of_bits = task.kind == Rearrangement::Kind::bit_planes;
  const u8* const from = global(task.from);
  u8* const to = global(task.to);
  const u32 group_bytes = 8 * item_bytes;
  const u32 groups = (block_bytes + group_bytes - 1) / group_bytes;
  const u32 units = (bytes + block_bytes - 1) / block_bytes * groups;
  const u32 usual_items = block_bytes / item_bytes;
  const u32 last_items = bytes % block_bytes / item_bytes;
  for (u32 unit = threads.own; unit < units; unit += threads.count) {
    const u32 block = unit / groups * block_bytes;
    const u32 group = unit % groups;
    const u32 size = smaller(block_bytes, bytes - block);
    const u32 whole = block >= planar_bytes ? 0 : size == block_bytes ? usual_items : last_items;
    const u32 items = of_bits ? whole - whole % 8 : whole;
    const u32 first = group * group_bytes;
    if (8 * group + 8 <= items) {
      join_group({from + block, items, of_bits}, group, item_bytes, to + block + first);
      continue;
    }
    for (u32 at = first; at < smaller(size, first + group_bytes); ++at) {
      const u32 item = at / item_bytes;
      to[block + at] = from[block + (item < items ? at % item_bytes * items + item : at)];
    }
  }
}

template <class Item>
FLOWRUN_WARP Item in_other_byte_order(Item item) {
  u64 other = 0;
  FLOWRUN_UNROLLED
  for (u32 k = 0; k < sizeof(Item); ++k) other = other << 8 | (u64{item} >> 8 * k & 0xff);
  return static_cast<Item>(other);
}

// One warp takes the whole tile.
template <class Item>
FLOWRUN_WARP void sum_differences(const Rearrangement& task) {
  constexpr u32 kEach = 8;
  const Item* const from = global(reinterpret_cast<const Item*>(task.from));
  Item* const to = global(reinterpret_cast<Item*>(task.to));
  const u32 count = task.bytes / sizeof(Item);
  const bool swapped = task.swapped;
  Item total = 0;
  for (u32 done = 0; done < count; done += kEach * kLanes) {
    const u32 first = done + kEach * own_lane();
    Item sums[kEach];
    Item own = 0;
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < kEach; ++k) {
      const Item difference = first + k < count ? from[first + k] : 0;
      sums[k] = own += swapped ? in_other_byte_order(difference) : difference;
    }
    const Item through = total + running_sum(own);
    FLOWRUN_UNROLLED
    for (u32 k = 0; k < kEach; ++k) {
      const Item item = through - own + sums[k];
      if (first + k < count) to[first + k] = swapped ? in_other_byte_order(item) : item;
    }
    total = wide_from_lane(through, kLanes - 1);
  }
}

template <class Item>
FLOWRUN_WARP void copy_box(const Rearrangement& task, Threads threads) {
  const u32 units = task.bytes / sizeof(Item);
  for (u32 unit = threads.own; unit < units; unit += threads.count) {
    i64 from = 0;
    i64 to = 0;
    for (u32 k = 0, rest = unit; k < task.leg_count; ++k) {
      const Rearrangement::Leg leg = task.legs[k];
      const i64 entry = rest % leg.count;
      rest /= leg.count;
      from += entry * leg.from_stride;
      to += entry * leg.to_stride;
    }
    *global(reinterpret_cast<Item*>(task.to + to)) =
        *global(reinterpret_cast<const Item*>(task.from + from));
  }
}

FLOWRUN_WARP void rearrange(const Rearrangement& task, Threads threads) {
  using Kind = Rearrangement::Kind;
  const u32 size = task.item_bytes;
  if (task.kind == Kind::byte_planes || task.kind == Kind::bit_planes) {
    join_planes(task, threads);
  } else if (task.kind == Kind::differences && threads.own < kLanes) {
    if (size == 1) sum_differences<u8>(task);
    if (size == 2) sum_differences<u16>(task);
    if (size == 4) sum_differences<u32>(task);
    if (size == 8) sum_differences<u64>(task);
  } else if (task.kind == Kind::box) {
    if (size == 1) copy_box<u8>(task, threads);
    if (size == 2) copy_box<u16>(task, threads);
    if (size == 4) copy_box<u32>(task, threads);
    if (size == 8) copy_box<u64>(task, threads);
    if (size == 16) copy_box<TwoWords>(task, threads);
  }
}

}  // namespace flowrun::decoders
