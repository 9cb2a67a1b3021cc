#include "runtime/io/codecs/shard.hpp"

#include "runtime/io/codecs/steps.hpp"

namespace flowrun {

Range Sharding::index_within(int64_t shard_bytes) const {
  const auto is_checksum = [](const TileCodec& codec) {
    return codec.kind != TileCodec::Kind::transpose;
  };
  const int64_t bytes =
      grid.count() * ShardIndex::kEntryBytes + 4 * std::ranges::count_if(index_codecs, is_checksum);
  if (bytes > shard_bytes) throw InputError{"the shard is damaged or short: it lacks its index"};
  return index_is_first ? Range{0, bytes} : Range{shard_bytes - bytes, shard_bytes};
}

ShardIndex::ShardIndex(const Sharding& sharding, ConstBytes stored, int64_t shard_bytes)
    : numbers_(2 * sharding.grid.count()), shard_bytes_(shard_bytes) {
  try {
    decode(sharding.index_codecs, stored,
           {reinterpret_cast<u8*>(numbers_.data()), numbers_.size() * sizeof(u64)});
  } catch (const InputError& error) {
    throw InputError{fmt::format("the shard's index is damaged: {}", error.what())};
  }
  if (!sharding.index_is_swapped) return;
  for (u64& number : numbers_) number = __builtin_bswap64(number);
}

std::optional<Range> ShardIndex::find(int64_t chunk) const {
  constexpr u64 kAbsent = ~u64{0};
  const u64 offset = numbers_[2 * chunk];
  const u64 bytes = numbers_[2 * chunk + 1];
  if (offset == kAbsent && bytes == kAbsent) return std::nullopt;
  if (bytes > shard_bytes_ || offset > shard_bytes_ - bytes)
    throw InputError{"the shard is damaged or short: its index points past its end"};
  return Range{static_cast<int64_t>(offset), static_cast<int64_t>(offset + bytes)};
}

namespace codecs {
namespace {

void place_chunk(const Tiling& grid, int64_t number, ConstBytes chunk, Bytes shard) {
  const Shape origin = grid.origin_of(number);
  const int64_t row_bytes = grid.tile.back() * grid.item_bytes;
  for (int64_t row = 0; row * row_bytes < std::ssize(chunk); ++row) {
    int64_t offset = 0;
    int64_t stride = grid.item_bytes;
    int64_t rest = row * grid.tile.back();
    for (size_t axis = origin.size(); axis-- > 0; stride *= grid.shape[axis]) {
      offset += (origin[axis] + rest % grid.tile[axis]) * stride;
      rest /= grid.tile[axis];
    }
    copy(chunk.subspan(row * row_bytes, row_bytes), shard.subspan(offset));
  }
}

}  // namespace

// For a shard whose chunks can't be read one by one, as when it is compressed as a whole.
size_t from_shard(const TileCodec& codec, ConstBytes from, Bytes to) {
  const Sharding& sharding = *codec.sharding;
  const Tiling& grid = sharding.grid;
  const size_t size = times(elements(grid.shape), grid.item_bytes);
  if (size > to.size()) oversized();
  const auto part = [&](Range bytes) { return from.subspan(bytes.begin, bytes.size()); };
  const ShardIndex index{sharding, part(sharding.index_within(std::ssize(from))), std::ssize(from)};
  std::vector<u8> chunk(grid.tile_bytes());
  for (int64_t number = 0; number < grid.count(); ++number) {
    if (const std::optional<Range> stored = index.find(number)) {
      decode(sharding.codecs, part(*stored), chunk);
    } else {
      for (size_t at = 0; at < chunk.size(); at += sharding.fill.size())
        copy(sharding.fill, Bytes{chunk}.subspan(at));
    }
    place_chunk(grid, number, chunk, to);
  }
  return size;
}

}  // namespace codecs
}  // namespace flowrun
