#include "runtime/io/tiled_source.hpp"

#include <cstring>
#include <utility>

#include "runtime/base/text.hpp"

namespace flowrun {

// A band is the tiles that one frame runs through. With room for it each tile is loaded once, and
// with less, once for every step along the first axes.
TiledSource::Room TiledSource::room_for(const Tiling& tiling, Allowance allowance) {
  constexpr int64_t kBookkeeping = 128;
  constexpr int64_t kMostLoadsOfATile = 16;
  const int64_t cost = tiling.tile_bytes() + kBookkeeping;
  int64_t band = 1;
  int64_t least = 1;
  for (size_t axis = 1; axis < tiling.shape.size(); ++axis) {
    band = times(band, tiling.tiles_along(axis));
    if (elements(std::span{tiling.tile}.first(axis)) > kMostLoadsOfATile)
      least *= tiling.tiles_along(axis);
  }
  const int64_t affordable = allowance.memory / cost;
  const int64_t all = times(band, tiling.tiles_along(0));
  const int64_t loaders =
      std::clamp<int64_t>(std::min((affordable - least) / 6, all), 1, allowance.threads);
  const int64_t wanted = std::min(2 * band + 4 * loaders + 8 * MiB / cost, all);
  const int64_t tiles = std::max(least, std::min(wanted, affordable - 2 * loaders));
  return {tiles, loaders, times(tiles + 2 * loaders, cost)};
}

TiledSource::TiledSource(Tiling tiling, Room room, Load load)
    : tiling_{std::move(tiling)}, room_{room}, load_{std::move(load)} {
  size_t rank = tiling_.shape.size();
  while (rank > 1 && tiling_.tile[rank - 1] == tiling_.shape[rank - 1]) --rank;
  for (size_t axis = 0; axis < rank; ++axis) {
    array_strides_.push_back(tiling_.item_bytes *
                             elements(std::span{tiling_.shape}.subspan(axis + 1)));
    tile_strides_.push_back(tiling_.item_bytes *
                            elements(std::span{tiling_.tile}.subspan(axis + 1)));
    tile_count_ *= tiling_.tiles_along(axis);
  }
}

// Visits the unbroken runs of a tile that lie within `bytes` of the array, until `visit` says stop.
template <class Visit>
bool TiledSource::each_run(const Shape& origin, Range bytes, Visit visit, size_t axis,
                           int64_t in_tile, int64_t in_array) const {
  const int64_t stride = array_strides_[axis];
  const int64_t size = std::min(tiling_.tile[axis], tiling_.shape[axis] - origin[axis]);
  in_array += origin[axis] * stride;
  if (axis + 1 == array_strides_.size()) {
    const Range run{std::max(in_array, bytes.begin), std::min(in_array + size * stride, bytes.end)};
    return !run.empty() && visit(in_tile + run.begin - in_array, run);
  }
  const Range steps =
      Range{floor_div(bytes.begin - in_array, stride), ceil_div(bytes.end - in_array, stride)}
          .clamped(size);
  for (int64_t k = steps.begin; k < steps.end; ++k) {
    if (each_run(origin, bytes, visit, axis + 1, in_tile + k * tile_strides_[axis],
                 in_array + k * stride))
      return true;
  }
  return false;
}

std::vector<int64_t> TiledSource::tiles_holding(Range bytes) const {
  std::vector<int64_t> numbers{0};
  bool wraps = false;
  for (size_t axis = 0; axis < array_strides_.size(); ++axis) {
    const int64_t first = bytes.begin / array_strides_[axis] % tiling_.shape[axis];
    const int64_t last = (bytes.end - 1) / array_strides_[axis] % tiling_.shape[axis];
    const Range along = wraps ? Range{0, tiling_.tiles_along(axis)}
                              : Range{first / tiling_.tile[axis], last / tiling_.tile[axis] + 1};
    wraps = wraps || first != last;
    for (const int64_t outer : std::exchange(numbers, {})) {
      for (int64_t k = along.begin; k < along.end; ++k)
        numbers.push_back(outer * tiling_.tiles_along(axis) + k);
    }
  }
  std::erase_if(numbers, [&](int64_t number) {
    return !each_run(tiling_.origin_of(number), bytes, [](int64_t, Range) { return true; });
  });
  return numbers;
}

bool TiledSource::try_loading(int64_t number, Lock& lock) {
  if (number >= tile_count_ || loading_ == room_.loaders || by_number_.contains(number))
    return false;
  const auto size = static_cast<size_t>(tiling_.tile_bytes());
  auto tile = std::ssize(tiles_) < room_.tiles
                  ? tiles_.insert(tiles_.end(), {-1, std::make_unique_for_overwrite<u8[]>(size)})
                  : std::ranges::find(tiles_, 0, &Tile::users);
  short_of_room_ |= tile == tiles_.end();
  if (tile == tiles_.end()) return false;
  by_number_.erase(tile->number);
  by_number_[number] = tile;
  *tile = {number, std::move(tile->bytes), tiling_.origin_of(number), 1};
  tiles_.splice(tiles_.end(), tiles_, tile);
  ++loading_;
  lock.unlock();
  try {
    load_(tile->origin, {tile->bytes.get(), size});
  } catch (...) {
    tile->error = std::current_exception();  // which matters only if the tile is ever wanted
  }
  lock.lock();
  --loading_;
  --tile->users;
  tile->loaded = true;
  return true;
}

TiledSource::Tile* TiledSource::try_holding(int64_t number) {
  const auto found = by_number_.find(number);
  if (found == by_number_.end() || !found->second->loaded) return nullptr;
  tiles_.splice(tiles_.end(), tiles_, found->second);
  ++found->second->users;
  return &*found->second;
}

void TiledSource::copy_and_release(std::span<Tile* const> held, int64_t offset, Bytes to,
                                   Lock& lock) {
  lock.unlock();
  std::exception_ptr error;
  for (const Tile* tile : held) {
    if ((error = tile->error)) break;
    each_run(tile->origin, {offset, offset + std::ssize(to)}, [&](int64_t in_tile, Range run) {
      std::memcpy(&to[run.begin - offset], &tile->bytes[in_tile], run.size());
      return false;
    });
  }
  lock.lock();
  for (Tile* tile : held) --tile->users;
  if (std::exchange(short_of_room_, false)) changed_.notify_all();
  if (error) std::rethrow_exception(error);
}

// A read may cross hundreds of tiles. It gathers all that it can before it copies or wakes others.
void TiledSource::read(int64_t offset, Bytes to) {
  if (to.empty()) return;
  std::vector<int64_t> wanted = tiles_holding({offset, offset + std::ssize(to)});
  const int64_t last = wanted.back();
  Lock lock{mutex_};
  for (int64_t ahead = 1; !wanted.empty();) {
    std::vector<Tile*> held;
    bool has_loaded = false;
    std::erase_if(wanted, [&](int64_t number) {
      has_loaded |= try_loading(number, lock);
      Tile* tile = try_holding(number);
      if (tile != nullptr) held.push_back(tile);
      return tile != nullptr;
    });
    if (has_loaded) changed_.notify_all();
    if (!held.empty()) {
      copy_and_release(held, offset, to, lock);
      continue;
    }
    // No tile was served, so the lock was held throughout and no change was missed.
    while (ahead < room_.loaders && by_number_.contains(last + ahead)) ++ahead;
    ahead < room_.loaders&& try_loading(last + ahead, lock) ? changed_.notify_all()
                                                            : changed_.wait(lock);
  }
}

}  // namespace flowrun
