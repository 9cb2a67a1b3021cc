#pragma once

#include "runtime/io/formats/container.hpp"

namespace flowrun::zarr {

// Appends tiles to their shards, and a shard's index after its last. Tiles come one at a time, in
// an order that the plan fixes, so a job that resumes writes the same bytes again.
class ShardWriter {
 public:
  using Write = std::function<void(const Shape& shard, int64_t offset, ConstBytes)>;

  ShardWriter(const OutputArray& array, Write write);

  // For the indexes of the shards that are begun together.
  static int64_t memory_for(const OutputArray& array);

  void put(const EncodedTile& tile);
  // Ends the last shards of an array whose length wasn't known.
  void finish();
  void archive(Archive& archive);

 private:
  struct Begun {
    int64_t bytes = 0;
    std::vector<u64> index{};  // an offset and a size for each tile
  };

  Tiling tiles_;
  Tiling shards_;
  Tiling within_;  // the tiles of one shard
  Write write_;
  std::map<int64_t, Begun> begun_;
};

}  // namespace flowrun::zarr
