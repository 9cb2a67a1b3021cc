#include "runtime/io/codecs/tile_tasks.hpp"

#include <bit>
#include <utility>

#include "runtime/io/codecs/framings.hpp"

namespace flowrun {
namespace {

using namespace codecs;
using decoders::Rearrangement;

// The GPU takes chains of filters, then at most one compressor, and then checksums.
enum class Role : std::uint8_t { filter, compressor, checksum, none };

Role role_of(const TileCodec& codec, int64_t tile_bytes) {
  const auto filter_if = [](bool suits) { return suits ? Role::filter : Role::none; };
  const int64_t item_bytes = codec.item_bytes;
  if (item_bytes <= 0 || item_bytes > TileTasks::kLargestTile) return Role::none;
  switch (codec.kind) {
    case TileCodec::Kind::crc32c:
    case TileCodec::Kind::fletcher32:
      return Role::checksum;
    case TileCodec::Kind::shuffle:
      return Role::filter;
    case TileCodec::Kind::bitshuffle:
      return codec.inner == TileCodec::Inner::none ? Role::filter : Role::compressor;
    case TileCodec::Kind::delta:  // floats round at each step, so their sum can't be shared out
      return filter_if(codec.differences.of != TileCodec::Differences::Of::floats &&
                       codec.differences.bytes == item_bytes && item_bytes <= 8 &&
                       std::has_single_bit<u64>(item_bytes) && tile_bytes % item_bytes == 0);
    case TileCodec::Kind::transpose:
      return filter_if(codec.shape.size() < Rearrangement::kMostLegs &&
                       elements(codec.shape) * item_bytes == tile_bytes);
    default:
      return framing_of(codec) != nullptr ? Role::compressor : Role::none;
  }
}

// The innermost run of bytes moves in the widest words that align everything.
Rearrangement box(const u8* from, std::span<const Leg> legs, int64_t run, u8* to) {
  for (; !legs.empty() && legs.back().from_stride == run && legs.back().to_stride == run;
       legs = legs.first(legs.size() - 1))
    run *= legs.back().count;
  u64 all = 16 | run | reinterpret_cast<u64>(from) | reinterpret_cast<u64>(to);
  for (const Leg& leg : legs) all |= leg.from_stride | leg.to_stride;
  const u32 word = 1U << std::countr_zero(all);
  Rearrangement task{.kind = Rearrangement::Kind::box,
                     .item_bytes = word,
                     .bytes = static_cast<u32>(run),
                     .from = from,
                     .to = to};
  if (run > word)
    task.legs[task.leg_count++] = {static_cast<u32>(run / word), static_cast<i32>(word), word};
  for (size_t k = legs.size(); k-- > 0; task.bytes *= legs[k].count) {
    task.legs[task.leg_count++] = {static_cast<u32>(legs[k].count),
                                   static_cast<i32>(legs[k].from_stride), legs[k].to_stride};
  }
  return task;
}

// Where the tile lies after the tasks so far, and where the next pass would put it.
u8* result_of(const TileTasks& tasks) {
  return tasks.memory.scratch[tasks.rearrangements.size() % 2];
}
u8* spare_of(const TileTasks& tasks) {
  return tasks.memory.scratch[1 - tasks.rearrangements.size() % 2];
}

void undo_filter(const TileCodec& codec, TileTasks& tasks) {
  if (codec.kind == TileCodec::Kind::shuffle) {
    join_planes(Rearrangement::Kind::byte_planes, codec.item_bytes, tasks.tile_bytes, tasks);
  } else if (codec.kind == TileCodec::Kind::bitshuffle) {
    join_planes(Rearrangement::Kind::bit_planes, codec.item_bytes, bitshuffle_block_bytes(codec),
                tasks);
  } else if (codec.kind == TileCodec::Kind::delta) {
    tasks.rearrange({.kind = Rearrangement::Kind::differences,
                     .item_bytes = static_cast<u32>(codec.item_bytes),
                     .swapped = codec.differences.swapped});
  } else {
    tasks.rearrangements.push_back(
        box(result_of(tasks), transposing_legs(codec, true), codec.item_bytes, spare_of(tasks)));
  }
}

}  // namespace

std::optional<std::string> TileTasks::obstacle_in(CodecChain chain, int64_t tile_bytes) {
  constexpr size_t kLongestChain = 8;
  if (chain.size() > kLongestChain) return name_of(chain[0]);
  Role before = Role::filter;
  for (const TileCodec& codec : chain) {
    const Role role = role_of(codec, tile_bytes);
    if (role == Role::none || role < before || (role == before && role == Role::compressor))
      return name_of(codec);
    before = role;
  }
  return std::nullopt;
}

std::optional<TileTasks> TileTasks::of(CodecChain chain, ConstBytes stored, int64_t tile_bytes,
                                       const Memory& memory) {
  if (std::ssize(stored) > most_encoded_bytes(chain, tile_bytes)) return std::nullopt;
  TileTasks tasks{stored, static_cast<u32>(tile_bytes), memory};
  const auto take_last = [&](Role role) -> const TileCodec* {
    if (chain.empty() || role_of(chain.back(), tile_bytes) != role) return nullptr;
    return &std::exchange(chain, chain.first(chain.size() - 1)).back();
  };
  try {
    while (const TileCodec* codec = take_last(Role::checksum))
      stored = codec->kind == TileCodec::Kind::crc32c ? without_crc32c(stored)
                                                      : without_fletcher32(stored);
    if (const TileCodec* codec = take_last(Role::compressor)) {
      framing_of (*codec)(*codec, stored, tasks);
    } else {
      copy_stream(stored, 0, tile_bytes, tasks);
    }
    while (const TileCodec* codec = take_last(Role::filter)) undo_filter(*codec, tasks);
    if (!chain.empty()) unusual();
  } catch (const InputError&) {
    return std::nullopt;
  }
  return tasks;
}

void TileTasks::decompress(decoders::Decompression task, ConstBytes stream, size_t at,
                           size_t bytes) {
  if (at > tile_bytes || bytes > tile_bytes - at || stream.size() > decoders::kLargestTask ||
      std::ssize(decompressions) == most_decompressions(tile_bytes))
    unusual();
  task.from = memory.stored + (stream.data() - stored.data());
  task.from_bytes = stream.size();
  task.to = memory.scratch[0] + at;
  task.to_bytes = bytes;
  decompressions.push_back(task);
}

void TileTasks::rearrange(Rearrangement task) {
  task.bytes = tile_bytes;
  task.from = result_of(*this);
  task.to = spare_of(*this);
  rearrangements.push_back(task);
}

// If the tile goes there whole and unbroken, its last pass writes it there.
void TileTasks::deliver(int64_t offset, std::span<const Leg> legs, int64_t item_bytes, u8* to) {
  const Rearrangement copy = box(result_of(*this) + offset, legs, item_bytes, to);
  const bool is_whole = copy.bytes == tile_bytes && copy.leg_count == 1 &&
                        copy.legs[0].to_stride == copy.item_bytes && offset == 0;
  if (!is_whole || reinterpret_cast<u64>(to) % 16 != 0) {
    rearrangements.push_back(copy);
  } else if (!rearrangements.empty()) {
    rearrangements.back().to = to;
  } else {
    for (decoders::Decompression& task : decompressions) task.to = to + (task.to - copy.from);
  }
}

}  // namespace flowrun
