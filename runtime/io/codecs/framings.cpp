#include "runtime/io/codecs/framings.hpp"

#include <utility>

namespace flowrun::codecs {
namespace {

using decoders::Check;
using decoders::Decompression;
using decoders::Format;
using Planes = decoders::Rearrangement::Kind;

// Lists what makes `bytes` of the tile, from `at` on.
using Stream = void(ConstBytes from, size_t at, size_t bytes, TileTasks& tasks);

void require(bool holds) {
  if (!holds) unusual();
}

ConstBytes take_last(ConstBytes& from, size_t count) {
  const ConstBytes first = take(from, from.size() - count);
  return std::exchange(from, first);
}

Decompression task_of(Format format, Check check = Check::none, u64 checksum = 0) {
  return {nullptr, nullptr, 0, 0, format, check, static_cast<u32>(checksum)};
}

void lz4_stream(ConstBytes from, size_t at, size_t bytes, TileTasks& tasks) {
  tasks.decompress(task_of(Format::lz4), from, at, bytes);
}

// RFC 1950.
void zlib_stream(ConstBytes from, size_t at, size_t bytes, TileTasks& tasks) {
  constexpr u64 kHasDictionary = 0x20;
  const u64 header = big_endian(take(from, 2));
  require((header & 0x8f00) == 0x0800 && header % 31 == 0 && (header & kHasDictionary) == 0);
  const u64 checksum = big_endian(take_last(from, 4));
  tasks.decompress(task_of(Format::deflate, Check::adler32, checksum), from, at, bytes);
}

// RFC 1952. It takes the tile to be one member.
void gzip_stream(ConstBytes from, size_t at, size_t bytes, TileTasks& tasks) {
  constexpr u8 kIsText = 1, kHasExtra = 4, kHasName = 8, kHasComment = 16;
  const ConstBytes header = take(from, 10);
  const u8 flags = header[3];
  require(big_endian(header.first(3)) == 0x1f8b08 &&
          (flags & ~(kIsText | kHasExtra | kHasName | kHasComment)) == 0);
  if ((flags & kHasExtra) != 0) take(from, little_endian(take(from, 2)));
  for (const u8 text : {kHasName, kHasComment}) {
    if ((flags & text) != 0) take(from, std::ranges::find(from, 0) - from.begin() + 1);
  }
  require(little_endian(take_last(from, 4)) == bytes);
  const u64 checksum = little_endian(take_last(from, 4));
  tasks.decompress(task_of(Format::deflate, Check::crc32, checksum), from, at, bytes);
}

ConstBytes take_zstd_blocks(ConstBytes& from) {
  constexpr u64 kRun = 1;
  const ConstBytes all = from;
  for (u64 header = 0; header % 2 == 0;) {
    header = little_endian(take(from, 3));
    take(from, (header >> 1 & 3) == kRun ? 1 : header >> 3);
  }
  return all.first(all.size() - from.size());
}

// RFC 8878, section 3.1.1, after the magic number. Returns the frame's size, which is taken to be
// all that is `left` if it doesn't say.
size_t take_zstd_frame(ConstBytes& from, size_t at, size_t left, TileTasks& tasks) {
  constexpr u8 kHasChecksum = 4, kReserved = 8, kIsOneSegment = 32;
  constexpr u64 kLargestBlock = 128 << 10;
  constexpr u64 kLargestWindow = u64{1} << 31;
  const u8 flags = take(from, 1)[0];
  const bool is_one_segment = (flags & kIsOneSegment) != 0;
  const u8 scale = is_one_segment ? 0 : take(from, 1)[0];
  const ConstBytes dictionary = take(from, (1 << (flags & 3)) / 2);
  const ConstBytes stated = take(from, flags >> 6 == 0 && !is_one_segment ? 0 : 1 << (flags >> 6));
  const u64 size = stated.empty() ? left : little_endian(stated) + (stated.size() == 2 ? 256 : 0);
  const u64 window = is_one_segment ? size : (u64{8} + scale % 8) << (7 + scale / 8);
  require((flags & kReserved) == 0 && big_endian(dictionary) == 0 && size <= left &&
          window <= kLargestWindow);
  const ConstBytes blocks = take_zstd_blocks(from);
  Decompression task = (flags & kHasChecksum) != 0
                           ? task_of(Format::zstd, Check::xxh64, little_endian(take(from, 4)))
                           : task_of(Format::zstd);
  task.largest_block = std::min(window, kLargestBlock);
  tasks.decompress(task, blocks, at, size);
  return size;
}

// Its frames are decoded side by side.
void zstd_stream(ConstBytes from, size_t at, size_t bytes, TileTasks& tasks) {
  constexpr u64 kFrame = 0xfd2fb528, kSkippable = 0x184d2a50;
  const size_t end = at + bytes;
  while (!from.empty()) {
    const u64 magic = little_endian(take(from, 4));
    if (magic / 16 == kSkippable / 16) {
      take(from, little_endian(take(from, 4)));
    } else {
      require(magic == kFrame);
      at += take_zstd_frame(from, at, end - at, tasks);
    }
  }
  require(at == end);
}

template <Stream* kStream>
void whole(const TileCodec&, ConstBytes from, TileTasks& tasks) {
  kStream(from, 0, tasks.tile_bytes, tasks);
}

void lz4(const TileCodec&, ConstBytes from, TileTasks& tasks) {
  require(little_endian(take(from, 4)) == tasks.tile_bytes);
  lz4_stream(from, 0, tasks.tile_bytes, tasks);
}

void lz4_blocks(const TileCodec&, ConstBytes from, TileTasks& tasks) {
  const auto list = [&](ConstBytes block, size_t at, size_t bytes) {
    (block.size() == bytes ? copy_stream : lz4_stream)(block, at, bytes, tasks);
  };
  require(for_each_lz4_block(from, tasks.tile_bytes, list) == tasks.tile_bytes);
}

void bitshuffle(const TileCodec& codec, ConstBytes from, TileTasks& tasks) {
  Stream* const stream = codec.inner == TileCodec::Inner::lz4 ? lz4_stream : zstd_stream;
  const BitshuffleChunk chunk = for_each_bitshuffle_block(
      codec, from, tasks.tile_bytes,
      [&](ConstBytes block, size_t at, size_t bytes) { stream(block, at, bytes, tasks); });
  require(chunk.bytes == tasks.tile_bytes);
  copy_stream(chunk.rest, chunk.bytes - chunk.rest.size(), chunk.rest.size(), tasks);
  join_planes(Planes::bit_planes, codec.item_bytes, chunk.block_bytes, tasks);
}

// The 16 bytes that start a chunk of Blosc. A table of its blocks' offsets follows.
struct BloscHeader {
  enum Flag : u8 { kBytePlanes = 1, kIsCopy = 2, kBitPlanes = 4, kReserved = 8, kIsUnsplit = 16 };

  bool has(Flag flag) const { return (flags & flag) != 0; }

  Stream* stream() const {
    const int format = flags >> 5;
    require(compressor_version == 1 && (format == 1 || format == 3 || format == 4));
    return format == 1 ? lz4_stream : format == 3 ? zlib_stream : zstd_stream;
  }

  // A whole block may have a stream for each byte of an item.
  size_t streams_in(size_t block) const {
    const bool is_split = !has(kIsUnsplit) && item_bytes <= 16 && block / item_bytes >= 128;
    return is_split && block == block_bytes ? item_bytes : 1;
  }

  u8 version, compressor_version, flags, item_bytes;
  u32 bytes, block_bytes, stored_bytes;
};

// Blosc makes bit planes only of a block that has a multiple of eight items.
void join_blosc_planes(const BloscHeader& header, TileTasks& tasks) {
  if (header.has(BloscHeader::kBytePlanes) && header.item_bytes > 1)
    return join_planes(Planes::byte_planes, header.item_bytes, header.block_bytes, tasks);
  if (!header.has(BloscHeader::kBitPlanes)) return;
  const auto has_planes = [&](u32 bytes) { return bytes / header.item_bytes % 8 == 0; };
  const u32 last = header.bytes % header.block_bytes;
  if (!has_planes(header.block_bytes))
    return require(last < header.item_bytes || !has_planes(last));
  tasks.rearrange({.kind = Planes::bit_planes,
                   .item_bytes = header.item_bytes,
                   .block_bytes = header.block_bytes,
                   .planar_bytes = header.bytes - (has_planes(last) ? 0 : last)});
}

void blosc(const TileCodec&, ConstBytes from, TileTasks& tasks) {
  BloscHeader header{};
  require(from.size() >= sizeof header);
  std::memcpy(&header, from.data(), sizeof header);
  require(header.version == 2 && !header.has(BloscHeader::kReserved) && header.item_bytes > 0 &&
          header.bytes == tasks.tile_bytes && header.block_bytes > 0 &&
          header.block_bytes <= header.bytes);
  const ConstBytes chunk = take(from, header.stored_bytes);
  ConstBytes offsets = chunk;
  take(offsets, sizeof header);
  if (header.has(BloscHeader::kIsCopy)) return copy_stream(offsets, 0, header.bytes, tasks);
  Stream* const stream = header.stream();
  for (size_t at = 0; at < header.bytes;) {
    const size_t block = std::min<size_t>(header.block_bytes, header.bytes - at);
    const size_t bytes = block / header.streams_in(block);
    require(block % header.streams_in(block) == 0);
    ConstBytes rest = chunk;
    take(rest, little_endian(take(offsets, 4)));
    for (const size_t end = at + block; at < end; at += bytes) {
      const ConstBytes stored = take(rest, little_endian(take(rest, 4)));
      (stored.size() == bytes ? copy_stream : stream)(stored, at, bytes, tasks);
    }
  }
  join_blosc_planes(header, tasks);
}

}  // namespace

Framing* framing_of(const TileCodec& codec) {
  switch (codec.kind) {
    case TileCodec::Kind::zlib:
      return whole<zlib_stream>;
    case TileCodec::Kind::gzip:
      return whole<gzip_stream>;
    case TileCodec::Kind::zstd:
      return whole<zstd_stream>;
    case TileCodec::Kind::lz4:
      return lz4;
    case TileCodec::Kind::lz4_blocks:
      return lz4_blocks;
    case TileCodec::Kind::bitshuffle:
      return bitshuffle;
    case TileCodec::Kind::blosc:
      return blosc;
    default:
      return nullptr;
  }
}

void copy_stream(ConstBytes from, size_t at, size_t bytes, TileTasks& tasks) {
  constexpr size_t kForOneWarp = 64 << 10;
  require(from.size() == bytes);
  for (size_t done = 0; done < bytes; done += kForOneWarp) {
    const size_t size = std::min(kForOneWarp, bytes - done);
    tasks.decompress(task_of(Format::copy), from.subspan(done, size), at + done, size);
  }
}

void join_planes(Planes kind, size_t item_bytes, size_t block_bytes, TileTasks& tasks) {
  if (kind == Planes::byte_planes && item_bytes == 1) return;
  tasks.rearrange({.kind = kind,
                   .item_bytes = static_cast<u32>(item_bytes),
                   .block_bytes = static_cast<u32>(std::min<size_t>(block_bytes, tasks.tile_bytes)),
                   .planar_bytes = tasks.tile_bytes});
}

}  // namespace flowrun::codecs
