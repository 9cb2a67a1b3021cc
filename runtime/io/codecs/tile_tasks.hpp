#pragma once

#include <array>

#include "runtime/base/strided_copy.hpp"
#include "runtime/device/decode/tasks.hpp"
#include "runtime/io/codecs/codec.hpp"

namespace flowrun {

// What a GPU must do to decode one tile: decompress its streams side by side, and then rearrange
// the result a few times. It is made on the host, from the tile's framing.
struct TileTasks {
  static constexpr int64_t kLargestTile = 64 << 20;

  // Addresses on the GPU. Each pass reads one scratch buffer and writes the other. Decompression
  // writes the first, so the stored bytes may lie in the second.
  struct Memory {
    const u8* stored;
    std::array<u8*, 2> scratch;
  };

  // The name of a codec in the chain that only the CPU can undo there, if there is one.
  static std::optional<std::string> obstacle_in(CodecChain chain, int64_t tile_bytes);
  // A tile that has more streams is left to the CPU.
  static int64_t most_decompressions(int64_t tile_bytes) { return tile_bytes / 4096 + 32; }
  static int64_t most_rearrangements(CodecChain chain) { return std::ssize(chain) + 1; }

  // It verifies the checksums of the stored bytes. Returns nothing if the chain has an obstacle, or
  // the tile is damaged or unusual, which the CPU's library must then judge.
  static std::optional<TileTasks> of(CodecChain chain, ConstBytes stored, int64_t tile_bytes,
                                     const Memory& memory);

  // Has a box of the decoded tile, which starts `offset` bytes into it, end up at `to`.
  void deliver(int64_t offset, std::span<const Leg> legs, int64_t item_bytes, u8* to);

  // These two add to the lists, and take their addresses from `memory`.
  void decompress(decoders::Decompression task, ConstBytes stream, size_t at, size_t bytes);
  void rearrange(decoders::Rearrangement task);

  ConstBytes stored;
  u32 tile_bytes;
  Memory memory;
  std::vector<decoders::Decompression> decompressions{};
  std::vector<decoders::Rearrangement> rearrangements{};
};

}  // namespace flowrun
