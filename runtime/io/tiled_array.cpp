#include "runtime/io/tiled_array.hpp"

#include <fcntl.h>

#include <array>
#include <numeric>
#include <set>

#include "runtime/base/parallel.hpp"
#include "runtime/base/stop.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

void add_leg(std::vector<Leg>& legs, const Leg& leg) {
  if (leg.count == 1) return;
  const bool continues = !legs.empty() && legs.back().from_stride == leg.count * leg.from_stride &&
                         legs.back().to_stride == leg.count * leg.to_stride;
  if (continues) {
    legs.back() = {legs.back().count * leg.count, leg.from_stride, leg.to_stride};
  } else {
    legs.push_back(leg);
  }
}

struct BoxCopy {
  bool is_unbroken(const Leg& leg) const {
    return leg.from_stride == from_bytes && leg.to_stride == to_bytes;
  }

  void run(const u8* from, u8* to, size_t axis = 0) const {
    const Leg& leg = legs[axis];
    if (axis + 1 < legs.size()) {
      for (int64_t k = 0; k < leg.count; ++k)
        run(from + k * leg.from_stride, to + k * leg.to_stride, axis + 1);
    } else if (!convert) {
      copy_items(to, leg.to_stride, from, leg.from_stride, leg.count, to_bytes);
    } else if (is_unbroken(leg)) {
      convert(from, leg.count, to);
    } else {
      convert_apart(leg, from, to);
    }
  }

  void convert_apart(const Leg& leg, const u8* from, u8* to) const {
    std::array<u8, 4096> stored;
    std::array<u8, 4096> values;
    const int64_t most = std::ssize(values) / std::max(from_bytes, to_bytes);
    for (int64_t k = 0; k < leg.count; k += most) {
      const int64_t count = std::min(most, leg.count - k);
      copy_items(stored.data(), from_bytes, from + k * leg.from_stride, leg.from_stride, count,
                 from_bytes);
      convert(stored.data(), count, values.data());
      copy_items(to + k * leg.to_stride, leg.to_stride, values.data(), to_bytes, count, to_bytes);
    }
  }

  int64_t from_bytes;
  int64_t to_bytes;
  const StoredPart::Convert& convert;
  std::span<const Leg> legs;
};

}  // namespace

Range Stride::within(Range entries) const {
  if (step > 0)
    return Range{ceil_div(entries.begin - first, step), ceil_div(entries.end - first, step)}
        .clamped(count);
  return Range{floor_div(first - entries.end, -step) + 1,
               floor_div(first - entries.begin, -step) + 1}
      .clamped(count);
}

TiledArray::TiledArray(std::vector<StoredPart> parts, int64_t item_bytes, Allowance allowance)
    : parts_{std::move(parts)}, item_bytes_{item_bytes} {
  std::erase_if(parts_, [](const StoredPart& part) { return part.frames.empty(); });
  shape_ = parts_[0].array->grid.shape;
  cell_.assign(shape_.size(), 1);
  int64_t loader_bytes = 1;
  std::set<const StoredArray*> seen;
  for (const StoredPart& part : parts_) {
    const Tiling& grid = part.array->grid;
    starts_.push_back(starts_.back() + part.frames.size());
    cell_[0] = std::max(cell_[0], std::min(grid.tile[0], part.frames.size()));
    for (size_t axis = 1; axis < shape_.size(); ++axis) {
      const Int128 common = Int128{cell_[axis]} / std::gcd(cell_[axis], grid.tile[axis]);
      cell_[axis] = static_cast<int64_t>(std::min<Int128>(common * grid.tile[axis], shape_[axis]));
    }
    if (!seen.insert(part.array.get()).second) continue;
    loader_bytes = std::max(loader_bytes, grid.tile_bytes() + TileLoader::bytes_for(*part.array));
    memory_ += part.array->index_bytes;
    tiles_ += grid.count();
  }
  shape_[0] = starts_.back();
  for (size_t k = 0; k < parts_.size(); ++k) {
    const int64_t depth = parts_[k].array->grid.tile[0];
    const int64_t next = round_down(starts_[k], cell_[0]) + cell_[0];
    const bool fits = cell_[0] % depth == 0 && (starts_[k] - parts_[k].frames.begin) % depth == 0;
    has_even_frames_ = has_even_frames_ && (fits || next >= starts_[k + 1]);
  }
  const int64_t loaders =
      std::clamp<int64_t>(std::min(allowance.memory / loader_bytes, tiles_), 1, allowance.threads);
  memory_ += loaders * loader_bytes;
  for (int64_t k = 0; k < loaders; ++k) idle_.push_back(std::make_unique<Loader>());
}

size_t TiledArray::part_at(int64_t frame) const {
  return std::ranges::upper_bound(starts_, frame) - starts_.begin() - 1;
}

Range TiledArray::cell_around(size_t axis, int64_t entry) const {
  if (axis > 0) return Range{entry, entry + 1}.rounded_out(cell_[axis]).clamped(shape_[axis]);
  const size_t k = part_at(entry);
  const int64_t shift = starts_[k] - parts_[k].frames.begin;
  const Range own =
      Range{entry - shift, entry - shift + 1}.rounded_out(parts_[k].array->grid.tile[0]);
  return {std::max(own.begin + shift, starts_[k]), std::min(own.end + shift, starts_[k + 1])};
}

void TiledArray::add_shares(const Box& box, int64_t frame_stride,
                            std::vector<Share>& shares) const {
  const Stride& frames = box.entries[0];
  for (int64_t done = 0; done < frames.count;) {
    const size_t k = part_at(frames.at(done));
    const Range own = frames.within({starts_[k], starts_[k + 1]});
    Share share{&parts_[k], box.entries, box.to + done * frame_stride};
    share.entries[0] = {frames.at(done) - starts_[k] + parts_[k].frames.begin, frames.step,
                        own.size()};
    int64_t tiles = 1;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const Stride& entries = share.entries[axis];
      const int64_t size = parts_[k].array->grid.tile[axis];
      std::vector<int64_t>& touched = share.touched.emplace_back();
      for (int64_t at = 0; at < entries.count;) {
        const int64_t tile = touched.emplace_back(entries.at(at) / size);
        at = entries.within({tile * size, (tile + 1) * size}).end;
      }
      tiles *= std::ssize(touched);
    }
    share.end = (shares.empty() ? 0 : shares.back().end) + tiles;
    shares.push_back(std::move(share));
    done = own.end;
  }
}

// A loader never waits for another thread, so whoever waits here soon has one.
std::shared_ptr<TiledArray::Loader> TiledArray::borrow_loader() {
  std::unique_lock lock{mutex_};
  returned_.wait(lock, [&] { return !idle_.empty(); });
  Loader* loader = idle_.back().release();
  idle_.pop_back();
  lock.unlock();
  return {loader, [this](Loader* used) {
            const std::scoped_lock again{mutex_};
            idle_.emplace_back(used);
            returned_.notify_one();
          }};
}

TiledArray::Copies TiledArray::copies_for(std::span<const Box> boxes, const Shape& strides) const {
  Copies copies;
  copies.strides_ = strides;
  for (const Box& box : boxes) add_shares(box, strides[0], copies.shares_);
  return copies;
}

TiledArray::TileCopy TiledArray::Copies::operator[](int64_t number) const {
  const auto share = std::ranges::upper_bound(shares_, number, {}, &Share::end);
  int64_t which = number - (share == shares_.begin() ? 0 : share[-1].end);
  const Tiling& grid = share->part->array->grid;
  TileCopy copy{share->part, 0, 0, share->to, {}};
  int64_t stride = grid.tile_bytes();
  int64_t later = 1;
  for (const std::vector<int64_t>& touched : share->touched) later *= std::ssize(touched);
  for (size_t axis = 0; axis < strides_.size(); ++axis) {
    const Stride& entries = share->entries[axis];
    const int64_t size = grid.tile[axis];
    later /= std::ssize(share->touched[axis]);
    const int64_t position = share->touched[axis][which / later];
    const Range own = entries.within({position * size, (position + 1) * size});
    which %= later;
    stride /= size;
    copy.tile = copy.tile * grid.tiles_along(axis) + position;
    copy.from += (entries.at(own.begin) - position * size) * stride;
    copy.to += own.begin * strides_[axis];
    add_leg(copy.legs, {own.size(), own.size() > 1 ? entries.step * stride : 0, strides_[axis]});
  }
  if (copy.legs.empty()) copy.legs.push_back({1, grid.item_bytes, strides_.back()});
  return copy;
}

void TiledArray::decode(const TileCopy& copy, Bytes to, Loader& loader) try {
  if (const std::optional<int64_t> stored = loader.tiles.load(*copy.part->array, copy.tile, to)) {
    ++tiles_decoded;
    stored_bytes_read += *stored;
  }
} catch (const InputError& error) {
  if (copy.part->path.empty()) throw;
  throw InputError{fmt::format("can't read '{}': {}", copy.part->path, error.what())};
}

std::optional<TiledArray::Fetched> TiledArray::fetch(const TileCopy& copy, Bytes room) try {
  const std::optional<TileLocation> at = copy.part->array->where(copy.tile);
  if (!at || at->skipped != 0 || at->bytes < 0 || at->bytes > std::ssize(room)) return std::nullopt;
  const std::shared_ptr<Loader> loader = borrow_loader();
  File& file = loader->fetched_from;
  if (!file || file.name() != at->path) file = File::open(at->path, O_RDONLY | O_NONBLOCK);
  file.read_at(at->offset, room.first(at->bytes));
  return Fetched{room.first(at->bytes), copy.part->array->grid.tile_bytes() - at->optional_bytes};
} catch (const Error&) {
  return std::nullopt;  // `decode` says what is wrong, and with which tile
}

void TiledArray::read_tile(const TileCopy& tile, Loader& loader) {
  const Tiling& grid = tile.part->array->grid;
  const BoxCopy copy{grid.item_bytes, item_bytes_, tile.part->convert, tile.legs};
  const auto bytes = static_cast<size_t>(grid.tile_bytes());
  const bool in_place = !copy.convert && copy.is_unbroken(copy.legs[0]) &&
                        std::cmp_equal(copy.legs[0].count * item_bytes_, bytes);
  if (!in_place && loader.decoded.size() < bytes) loader.decoded.resize(bytes);
  decode(tile, {in_place ? tile.to : loader.decoded.data(), bytes}, loader);
  if (!in_place) copy.run(&loader.decoded[tile.from], tile.to);
}

void TiledArray::read(const Copies& copies) {
  constexpr int64_t kWorthATask = 256 * KiB;
  if (copies.size() == 0) return;
  const int64_t at_once = ceil_div(kWorthATask, copies.shares_[0].part->array->grid.tile_bytes());
  in_parallel(copies.size(), at_once, [&](Range tiles) {
    const std::shared_ptr<Loader> loader = borrow_loader();
    for (int64_t k = tiles.begin; k < tiles.end; ++k) {
      throw_if_stopping();
      read_tile(copies[k], *loader);
    }
  });
}

}  // namespace flowrun
