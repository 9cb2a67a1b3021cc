#include "runtime/io/formats/hdf5/dataset.hpp"

#include <map>

#include "runtime/io/formats/hdf5/chunk_address.hpp"
#include "runtime/io/formats/hdf5/filters.hpp"

namespace flowrun::hdf5 {
namespace {

std::vector<hsize_t> unsigned_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

// The library keeps a virtual dataset's sources open, and takes one that it can't open for absent.
template <class Action>
auto with_every_source(Action action) {
  errno = 0;
  auto result = action();
  if (errno != EMFILE && errno != ENFILE) return result;
  throw InputError{"it has more source files than may be open at once; raise `ulimit -n`"};
}

// The dataset as it was tiled, though a SWMR writer may have extended it since.
std::shared_ptr<Dataset> reopened(const Address& address, const Tiling& tiling) {
  const Lock held = lock();
  auto own = std::make_shared<Dataset>(address);
  if (!own->shape.empty() && std::ranges::equal(own->shape, tiling.shape, std::greater_equal{}))
    own->shape = tiling.shape;
  if (own->tiling() != tiling)
    throw IoError{fmt::format("can't read '{}': it changed during the job", address.path)};
  return own;
}

// The library is asked for a page of chunks at a time, when one of them is first wanted.
class ChunkIndex {
 public:
  ChunkIndex(const Dataset& dataset, Address address)
      : address_{std::move(address)}, grid_{dataset.tiling()} {
    checked(FLOWRUN_H5(Dget_num_chunks)(dataset.id, dataset.space, &written_));
  }

  int64_t bytes() const {
    constexpr int64_t kBytesForAPage = 96;
    return static_cast<int64_t>(written_ * sizeof(Entry)) +
           ceil_div(grid_.count(), kPage) * kBytesForAPage;
  }

  std::optional<TileLocation> where(int64_t tile) {
    if (written_ == 0) return std::nullopt;
    const Page& page = page_of(tile / kPage);
    const auto found = std::ranges::lower_bound(page, tile, {}, &Entry::tile);
    if (found == page.end() || found->tile != tile) return std::nullopt;
    if (found->at.offset < 0) {
      const Lock held = lock();
      address_of_chunk(reopened(address_, grid_)->id, grid_.origin_of(tile));  // which says why
    }
    return TileLocation{address_.path, found->at.offset, found->at.bytes, found->at.skipped};
  }

 private:
  static constexpr int64_t kPage = 1024;
  struct Entry {
    int64_t tile;
    ChunkAddress at;
  };
  using Page = std::vector<Entry>;

  const Page* known(int64_t number) {
    const std::scoped_lock own{mutex_};
    const auto found = pages_.find(number);
    return found == pages_.end() ? nullptr : &found->second;
  }

  // A damaged entry matters only if its chunk is wanted.
  const Page& page_of(int64_t number) {
    if (const Page* page = known(number)) return *page;
    const Lock held = lock();
    if (const Page* page = known(number)) return *page;
    const std::shared_ptr<Dataset> dataset = reopened(address_, grid_);
    Page page;
    const int64_t end = std::min((number + 1) * kPage, grid_.count());
    for (int64_t tile = number * kPage; tile < end; ++tile) {
      try {
        if (const auto at = address_of_chunk(dataset->id, grid_.origin_of(tile)))
          page.push_back({tile, *at});
      } catch (const InputError&) {
        page.push_back({tile, {-1, 0, 0}});
      }
    }
    page.shrink_to_fit();
    const std::scoped_lock own{mutex_};
    return pages_[number] = std::move(page);
  }

  Address address_;
  Tiling grid_;
  hsize_t written_ = 0;
  std::mutex mutex_;
  std::map<int64_t, Page> pages_;
};

}  // namespace

Dataset::Dataset(const Address& at)
    : Dataset{std::make_shared<OpenFile>(at.path, at.as_swmr), at.name} {}

Dataset::Dataset(SharedFile holder, std::string name_there)
    : path{holder->input.path()},
      name{std::move(name_there)},
      file{std::move(holder)},
      space{with_every_source([this] { return Id{FLOWRUN_H5(Dget_space)(id)}; })} {
  if (layout != H5D_CHUNKED) return;
  std::vector<hsize_t> sizes(shape.size());
  checked(FLOWRUN_H5(Pget_chunk)(creation, static_cast<int>(sizes.size()), sizes.data()));
  chunk.assign(sizes.begin(), sizes.end());
  unsigned edges_are_unfiltered = 0;
  checked(FLOWRUN_H5(Pget_chunk_opts)(creation, &edges_are_unfiltered));
  decodes_chunks = element.is_plain && edges_are_unfiltered == 0;
  for (int k = 0; k < FLOWRUN_H5(Pget_nfilters)(creation); ++k) {
    std::array<unsigned, 16> parameters{};
    size_t count = parameters.size();
    const int filter = checked(FLOWRUN_H5(Pget_filter2)(creation, k, nullptr, &count,
                                                        parameters.data(), 0, nullptr, nullptr));
    const std::optional<TileCodec> codec =
        codec_of(filter, std::span{parameters}.first(std::min(count, parameters.size())));
    if (codec) filters.push_back(*codec);
    decodes_chunks = decodes_chunks && codec;
  }
}

std::optional<FileSource::Part> Dataset::part() const {
  const int64_t bytes = times(element.bytes(), elements(shape));
  if (bytes == 0) return FileSource::Part{path, 0, 0};
  if (layout != H5D_CONTIGUOUS || !element.is_plain ||
      FLOWRUN_H5(Pget_external_count)(creation) != 0 ||
      FLOWRUN_H5(Dget_storage_size)(id) != static_cast<hsize_t>(bytes))
    return std::nullopt;
  const auto offset = static_cast<int64_t>(FLOWRUN_H5(Dget_offset)(id));
  if (offset < 0 || offset > file->input.version().size - bytes)
    throw InputError{"it is truncated: the dataset ends past the end of the file"};
  return FileSource::Part{path, offset, bytes};
}

Tiling Dataset::tiling() const {
  if (std::ranges::count(chunk, 0) > 0) throw InputError{"its chunks are empty"};
  if (!chunk.empty()) return {shape, chunk, element.bytes()};
  return Tiling::of_slabs(shape.empty() ? Shape{1} : shape, element.bytes());
}

std::vector<u8> Dataset::fill() const {
  H5D_fill_value_t value{};
  H5D_fill_time_t time{};
  checked(FLOWRUN_H5(Pfill_value_defined)(creation, &value));
  checked(FLOWRUN_H5(Pget_fill_time)(creation, &time));
  const bool is_never_used = time == H5D_FILL_TIME_NEVER && layout != H5D_VIRTUAL;
  if (value != H5D_FILL_VALUE_USER_DEFINED || is_never_used) return {};
  std::vector<u8> item(element.bytes());
  checked(FLOWRUN_H5(Pget_fill_value)(creation, type, item.data()));
  return item;
}

void Dataset::make(const Shape& origin, Bytes to) const {
  std::ranges::fill(to, 0);  // what has no fill value is left untouched
  const Lock held = lock();
  register_filters();
  const Shape tile = tiling().tile;
  const Id in_file{FLOWRUN_H5(Scopy)(space)};
  const Id in_memory = space_of(tile);
  Shape box(shape.size());
  for (size_t k = 0; k < box.size(); ++k) box[k] = std::min(tile[k], shape[k] - origin[k]);
  const auto select = [&](const Id& within, const Shape& start) {
    if (box.empty()) return;
    checked(FLOWRUN_H5(Sselect_hyperslab)(within, H5S_SELECT_SET, unsigned_sizes(start).data(),
                                          nullptr, unsigned_sizes(box).data(), nullptr));
  };
  select(in_file, origin);
  select(in_memory, Shape(box.size()));
  checked(with_every_source([&] {
    return FLOWRUN_H5(Dread)(id, element.is_plain ? type : element.converted, in_memory, in_file,
                             H5P_DEFAULT, to.data());
  }));
}

StoredArray Dataset::stored(bool as_swmr) const {
  const Address address{path, name, as_swmr};
  StoredArray array{tiling()};
  if (decodes_chunks) {
    const auto index = std::make_shared<ChunkIndex>(*this, address);
    array.codecs = filters;
    array.where = [index](int64_t tile) { return index->where(tile); };
    array.fill = fill();
    array.index_bytes = index->bytes();
  } else {
    array = made_by<Dataset>(array.grid, std::bind_front(reopened, address, array.grid));
    array.is_chunked = !chunk.empty();
  }
  array.name = [name = name, grid = array.grid](int64_t tile) {
    return fmt::format("{} at {}", name, shape_text(grid.origin_of(tile)));
  };
  if (shape.empty() && !element.shape.empty())
    array.grid = {element.shape, element.shape, bytes_of(element.dtype, 1)};
  return array;
}

}  // namespace flowrun::hdf5
