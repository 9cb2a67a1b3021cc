#include "runtime/io/formats/zarr/shard_writer.hpp"

namespace flowrun::zarr {
namespace {

constexpr u64 kAbsent = UINT64_MAX;

std::vector<u8> encoded(const std::vector<u64>& index) {
  return encode(std::array{TileCodec{TileCodec::Kind::crc32c}},
                {reinterpret_cast<const u8*>(index.data()), index.size() * sizeof(u64)});
}

}  // namespace

ShardWriter::ShardWriter(const OutputArray& array, Write write)
    : tiles_{array.grid},
      shards_{tiles_.shape, array.shard, 1},
      within_{array.shard, tiles_.tile, 1},
      write_{std::move(write)} {}

int64_t ShardWriter::memory_for(const OutputArray& array) {
  Tiling band{array.grid.shape, array.shard, 1};
  band.shape[0] = 1;
  const int64_t tiles = Tiling{array.shard, array.grid.tile, 1}.count();
  return times(times(band.count() + 2, tiles), 2 * sizeof(u64));
}

void ShardWriter::put(const EncodedTile& tile) {
  Shape origin = tiles_.origin_of(tile.number);
  const int64_t number = shards_.number_at(origin);
  bool is_last = true;
  for (size_t axis = 0; axis < origin.size(); ++axis) {
    const int64_t end = origin[axis] + tiles_.tile[axis];
    is_last = is_last && (end >= tiles_.shape[axis] || end % shards_.tile[axis] == 0);
    origin[axis] %= shards_.tile[axis];
  }
  Begun& shard = begun_[number];
  shard.index.resize(2 * within_.count(), kAbsent);
  const int64_t entry = 2 * within_.number_at(origin);
  shard.index[entry] = shard.bytes;
  shard.index[entry + 1] = tile.bytes.size();
  write_(shards_.position_of(number), shard.bytes, tile.bytes);
  shard.bytes += std::ssize(tile.bytes);
  if (!is_last) return;
  write_(shards_.position_of(number), shard.bytes, encoded(shard.index));
  begun_.erase(number);
}

void ShardWriter::finish() {
  for (const auto& [number, shard] : begun_)
    write_(shards_.position_of(number), shard.bytes, encoded(shard.index));
}

void ShardWriter::archive(Archive& archive) {
  std::vector<int64_t> numbers;
  for (const auto& entry : begun_) numbers.push_back(entry.first);
  archive(numbers);
  for (const int64_t number : numbers) archive(begun_[number].bytes, begun_[number].index);
}

}  // namespace flowrun::zarr
