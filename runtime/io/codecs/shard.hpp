// A shard is many encoded chunks in one piece, with an index that says where each lies.
#pragma once

#include "runtime/io/codecs/codec.hpp"
#include "runtime/io/tiling.hpp"

namespace flowrun {

struct Sharding {
  Tiling grid;  // of one shard, which its chunks fill exactly
  std::vector<TileCodec> codecs{};
  std::vector<u8> fill{};  // each item of an absent chunk
  // The index is an offset and a size for each chunk, under transpositions and checksums.
  std::vector<TileCodec> index_codecs{};
  bool index_is_swapped = false;
  bool index_is_first = false;

  // Where the index lies in a shard of this size. Throws InputError if it can't.
  Range index_within(int64_t shard_bytes) const;
};

class ShardIndex {
 public:
  static constexpr int64_t kEntryBytes = 16;

  ShardIndex(const Sharding& sharding, ConstBytes stored, int64_t shard_bytes);

  // None for a chunk that is absent. Throws InputError if it lies outside the shard.
  std::optional<Range> find(int64_t chunk) const;

 private:
  std::vector<u64> numbers_;
  u64 shard_bytes_;
};

}  // namespace flowrun
