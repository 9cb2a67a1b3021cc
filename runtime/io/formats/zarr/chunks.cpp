#include "runtime/io/formats/zarr/chunks.hpp"

#include <fcntl.h>

#include <map>
#include <mutex>

#include "runtime/base/text.hpp"
#include "runtime/io/codecs/shard.hpp"
#include "runtime/io/file.hpp"

namespace flowrun::zarr {
namespace {

constexpr int64_t kLargestChunk = 2 * GiB;

// The chunks within an array's shards. It keeps the indices that it reads, up to a limit.
class ShardedChunks {
 public:
  ShardedChunks(std::shared_ptr<const Store> store, Tiling shards,
                std::function<std::string(int64_t)> key_of,
                std::shared_ptr<const Sharding> sharding)
      : store_{std::move(store)},
        shards_{std::move(shards)},
        key_of_{std::move(key_of)},
        sharding_{std::move(sharding)} {}

  Tiling grid() const { return {shards_.shape, sharding_->grid.tile, shards_.item_bytes}; }
  int64_t memory() const { return most_kept() * bytes_for_a_shard(); }

  std::string name(int64_t tile) const {
    const auto [shard, chunk] = place_of(tile);
    return fmt::format("{} at chunk {}", key_of_(shard),
                       shape_text(sharding_->grid.position_of(chunk)));
  }

  std::optional<TileLocation> where(int64_t tile) {
    const auto [number, chunk] = place_of(tile);
    const std::shared_ptr<const Shard> shard = kept_or_read(number);
    const std::optional<Range> bytes = shard ? shard->index.find(chunk) : std::nullopt;
    if (!bytes) return std::nullopt;
    return TileLocation{shard->path, shard->offset + bytes->begin, bytes->size()};
  }

 private:
  struct Shard {
    std::string path;
    int64_t offset;
    ShardIndex index;
  };

  int64_t bytes_for_a_shard() const {
    return 256 + sharding_->grid.count() * ShardIndex::kEntryBytes;
  }
  int64_t most_kept() const {
    return std::clamp<int64_t>(32 * MiB / bytes_for_a_shard(), 1, shards_.count());
  }

  // The shard's number, and the chunk's within it.
  std::pair<int64_t, int64_t> place_of(int64_t tile) const {
    Shape place = grid().origin_of(tile);
    const int64_t shard = shards_.number_at(place);
    for (size_t axis = 0; axis < place.size(); ++axis) place[axis] %= shards_.tile[axis];
    return {shard, sharding_->grid.number_at(place)};
  }

  // Null for a shard that is absent.
  std::shared_ptr<const Shard> read(int64_t number) const {
    const std::optional<Store::Value> value = store_->find(key_of_(number));
    if (!value) return nullptr;
    const int64_t offset = value->plain_offset.value();
    const Range index = sharding_->index_within(value->bytes);
    const File file = File::open(value->wrapped.path, O_RDONLY);
    if (offset + index.end > file.size()) throw InputError{"the shard is truncated"};
    std::vector<u8> stored(index.size());
    file.read_at(offset + index.begin, stored);
    return std::make_shared<Shard>(Shard{file.name(), offset, {*sharding_, stored, value->bytes}});
  }

  std::shared_ptr<const Shard> kept_or_read(int64_t number) {
    std::unique_lock held{mutex_};
    if (const auto found = kept_.find(number); found != kept_.end()) return found->second;
    held.unlock();
    std::shared_ptr<const Shard> shard = read(number);
    held.lock();
    if (std::ssize(kept_) >= most_kept()) kept_.clear();
    return kept_[number] = std::move(shard);
  }

  std::shared_ptr<const Store> store_;
  Tiling shards_;
  std::function<std::string(int64_t)> key_of_;
  std::shared_ptr<const Sharding> sharding_;
  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<const Shard>> kept_;
};

}  // namespace

StoredArray chunks_of(const std::shared_ptr<const Store>& store, const std::string& folder,
                      const Layout& layout) {
  StoredArray array{{layout.shape, layout.chunk, layout.type.bytes()}, layout.codecs};
  if (layout.shape.empty()) array.grid.shape = array.grid.tile = {1};
  array.fill = layout.fill;
  array.index_bytes = store->memory();
  array.name = [=, grid = array.grid](int64_t tile) {
    return folder + layout.key_of(grid.position_of(tile));
  };
  // A shard under another codec, or under a transposition, is decoded whole.
  if (layout.codecs.size() == 1 && layout.codecs[0].sharding && !store->compresses_any_in(folder)) {
    const std::shared_ptr<const Sharding> sharding = layout.codecs[0].sharding;
    const auto chunks = std::make_shared<ShardedChunks>(store, array.grid, array.name, sharding);
    array.grid = chunks->grid();
    array.codecs = sharding->codecs;
    array.index_bytes += chunks->memory();
    array.name = [chunks](int64_t tile) { return chunks->name(tile); };
    array.where = [chunks](int64_t tile) { return chunks->where(tile); };
  } else {
    std::ranges::copy(store->wrapping(), std::back_inserter(array.codecs));
    array.where = [store, key_of = array.name](int64_t tile) -> std::optional<TileLocation> {
      std::optional<Store::Value> value = store->find(key_of(tile));
      if (!value) return std::nullopt;
      return std::move(value->wrapped);
    };
  }
  if (array.grid.tile_bytes() > kLargestChunk) {
    throw InputError{fmt::format("its chunks hold {}, and the limit is {}",
                                 size_text(array.grid.tile_bytes()), size_text(kLargestChunk))};
  }
  return array;
}

}  // namespace flowrun::zarr
