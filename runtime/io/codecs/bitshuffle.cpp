// HDF5's bitshuffle filter turns each block of items into bit planes. With a compressor, a chunk
// starts with its size and a block's, and each block with its stored size.
#include "runtime/base/scratch.hpp"
#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {
namespace {

using Inner = TileCodec::Inner;

// A plane is whole bytes, so blocks are made of groups of eight items.
size_t group_bytes(const TileCodec& codec) { return 8 * codec.item_bytes; }

size_t block_bytes_of(const TileCodec& codec) {
  if (codec.item_bytes <= 0) damaged();
  const int64_t usual = std::max<int64_t>(128, 8192 / codec.item_bytes / 8 * 8);
  return times(codec.block_items > 0 ? codec.block_items : usual, codec.item_bytes);
}

// Calls `code` with each block's offset and size. Returns where the last few items start, which
// fill no group and are stored as they are.
template <class Code>
size_t for_each_block(const TileCodec& codec, size_t size, size_t block_bytes, Code code) {
  if (block_bytes == 0 || block_bytes % group_bytes(codec) != 0) damaged();
  const size_t end = size - size % group_bytes(codec);
  for (size_t at = 0; at < end; at += block_bytes) code(at, std::min(block_bytes, end - at));
  return end;
}

size_t without_compressor(CodecStep* step, const TileCodec& codec, ConstBytes from, Bytes to) {
  if (from.size() > to.size()) oversized();
  const size_t end = for_each_block(
      codec, from.size(), block_bytes_of(codec),
      [&](size_t at, size_t size) { step(codec, from.subspan(at, size), to.subspan(at, size)); });
  return end + copy(from.subspan(end), to.subspan(end));
}

}  // namespace

size_t bitshuffle_block_bytes(const TileCodec& codec) {
  const size_t bytes = block_bytes_of(codec);
  if (bytes % group_bytes(codec) != 0) damaged();
  return bytes;
}

BitshuffleChunk for_each_bitshuffle_block(const TileCodec& codec, ConstBytes from, size_t room,
                                          const BlockAction& action) {
  const size_t usual_bytes = block_bytes_of(codec);
  const u64 total = big_endian(take(from, 8));
  const u64 stated_bytes = big_endian(take(from, 4));
  const size_t block_bytes = stated_bytes > 0 ? stated_bytes : usual_bytes;
  if (total > room) oversized();
  const size_t end = for_each_block(codec, total, block_bytes, [&](size_t at, size_t size) {
    action(take(from, big_endian(take(from, 4))), at, size);
  });
  return {total, block_bytes, take(from, total - end)};
}

size_t from_bitshuffle(const TileCodec& codec, ConstBytes from, Bytes to) {
  if (codec.inner == Inner::none) return without_compressor(from_bit_planes, codec, from, to);
  CodecStep* const decompress = codec.inner == Inner::lz4 ? from_lz4_block : from_zstd;
  const auto decode_block = [&](ConstBytes stored, size_t at, size_t size) {
    const Scratch<u8> planes{size};
    if (decompress(codec, stored, {planes.data(), size}) != size) damaged();
    from_bit_planes(codec, {planes.data(), size}, to.subspan(at, size));
  };
  const BitshuffleChunk chunk = for_each_bitshuffle_block(codec, from, to.size(), decode_block);
  copy(chunk.rest, to.subspan(chunk.bytes - chunk.rest.size()));
  return chunk.bytes;
}

size_t to_bitshuffle(const TileCodec& codec, ConstBytes from, Bytes to) {
  if (codec.inner == Inner::none) return without_compressor(to_bit_planes, codec, from, to);
  CodecStep* const compress = codec.inner == Inner::lz4 ? to_lz4_block : to_zstd;
  const size_t block_bytes = block_bytes_of(codec);
  put_big_endian(from.size(), to.first(8));
  put_big_endian(block_bytes, to.subspan(8, 4));
  size_t filled = 12;
  const Scratch<u8> planes{block_bytes};
  const size_t end = for_each_block(codec, from.size(), block_bytes, [&](size_t at, size_t size) {
    to_bit_planes(codec, from.subspan(at, size), {planes.data(), size});
    const size_t stored = compress(codec, {planes.data(), size}, to.subspan(filled + 4));
    put_big_endian(stored, to.subspan(filled, 4));
    filled += 4 + stored;
  });
  return filled + copy(from.subspan(end), to.subspan(filled));
}

}  // namespace flowrun::codecs
