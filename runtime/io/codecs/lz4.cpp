// LZ4's blocks don't say how long they are, so each program that uses them has its own framing.
#include <lz4.h>

#include <limits>

#include "runtime/base/library.hpp"
#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {
namespace {

struct Lz4 {
  Library library{kLz4};
  decltype(&LZ4_decompress_safe) decompress = FLOWRUN_SYMBOL(library, LZ4_decompress_safe);
  decltype(&LZ4_compress_default) compress = FLOWRUN_SYMBOL(library, LZ4_compress_default);
};

template <class Function>
int call(Function Lz4::* function, ConstBytes from, Bytes to) {
  static const Lz4 kLibrary;
  constexpr size_t kMost = std::numeric_limits<int>::max();
  if (from.size() > LZ4_MAX_INPUT_SIZE) throw InputError{"it is too large for LZ4"};
  return (kLibrary.*function)(reinterpret_cast<const char*>(from.data()),
                              reinterpret_cast<char*>(to.data()), static_cast<int>(from.size()),
                              static_cast<int>(std::min(to.size(), kMost)));
}

}  // namespace

// It must fill `to`.
size_t from_lz4_block(const TileCodec&, ConstBytes from, Bytes to) {
  if (call(&Lz4::decompress, from, to) != std::ssize(to)) damaged();
  return to.size();
}

size_t to_lz4_block(const TileCodec&, ConstBytes from, Bytes to) {
  return call(&Lz4::compress, from, to);
}

size_t from_lz4(const TileCodec& codec, ConstBytes from, Bytes to) {
  const u64 size = little_endian(take(from, 4));
  if (size > to.size()) oversized();
  return from_lz4_block(codec, from, to.first(size));
}

size_t to_lz4(const TileCodec& codec, ConstBytes from, Bytes to) {
  put_little_endian(from.size(), to.first(4));
  return 4 + to_lz4_block(codec, from, to.subspan(4));
}

// The total size, a block's size, and each block after its stored size.
size_t for_each_lz4_block(ConstBytes from, size_t room, const BlockAction& action) {
  const u64 size = big_endian(take(from, 8));
  const u64 block_bytes = big_endian(take(from, 4));
  if (size > room) oversized();
  for (u64 done = 0; done < size; done += block_bytes)
    action(take(from, big_endian(take(from, 4))), done, std::min(block_bytes, size - done));
  return size;
}

// A block that is stored in its own size isn't compressed.
size_t from_lz4_blocks(const TileCodec& codec, ConstBytes from, Bytes to) {
  return for_each_lz4_block(from, to.size(), [&](ConstBytes stored, size_t at, size_t bytes) {
    if (stored.size() == bytes) {
      copy(stored, to.subspan(at));
    } else {
      from_lz4_block(codec, stored, to.subspan(at, bytes));
    }
  });
}

size_t to_lz4_blocks(const TileCodec& codec, ConstBytes from, Bytes to) {
  put_big_endian(from.size(), to.first(8));
  put_big_endian(from.size(), to.subspan(8, 4));
  size_t stored = to_lz4_block(codec, from, to.subspan(16));
  if (stored >= from.size()) stored = copy(from, to.subspan(16));
  put_big_endian(stored, to.subspan(12, 4));
  return 16 + stored;
}

}  // namespace flowrun::codecs
