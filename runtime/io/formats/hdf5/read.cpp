#include "runtime/io/formats/hdf5/read.hpp"

#include <fcntl.h>

#include "runtime/base/digest.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/formats/hdf5/attributes.hpp"
#include "runtime/io/formats/hdf5/element.hpp"
#include "runtime/io/formats/hdf5/files.hpp"
#include "runtime/io/formats/hdf5/filters.hpp"
#include "runtime/io/tiled_source.hpp"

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

// A dataset of the file that holds it.
struct Address {
  std::string path;
  std::string name;
  bool as_swmr;
};

// An open dataset, and how it is stored. It is made under the lock.
struct Dataset {
  explicit Dataset(const Address& at)
      : Dataset{std::make_shared<OpenFile>(at.path, at.as_swmr), at.name} {}
  Dataset(SharedFile holder, std::string name_there)
      : path{holder->input.path()}, name{std::move(name_there)}, file{std::move(holder)} {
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

  // Where the whole array lies as it is, if it does.
  std::optional<FileSource::Part> part() const {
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

  // Its chunks, or else slabs of about a megabyte.
  Tiling tiling() const {
    Tiling all{shape.empty() ? Shape{1} : shape, chunk, element.bytes()};
    if (std::ranges::count(chunk, 0) > 0) throw InputError{"its chunks are empty"};
    if (!chunk.empty()) return all;
    all.tile = all.shape;
    int64_t room = ceil_div(MiB, all.item_bytes);
    for (size_t axis = all.tile.size(); axis-- > 0; room /= all.tile[axis])
      all.tile[axis] = std::min(room, all.shape[axis]);
    return all;
  }

  void load(const Shape& origin, Bytes to) const {
    try {
      if (!decodes_chunks || !decode_chunk(origin, to)) read_box(origin, to);
    } catch (const InputError& error) {
      throw InputError{fmt::format("can't read '{}': in {} at {}, {}", path, name,
                                   shape_text(origin), error.what())};
    }
  }

  // Returns false for a chunk that was never written.
  bool decode_chunk(const Shape& origin, Bytes to) const {
    const std::vector<hsize_t> at = unsigned_sizes(origin);
    Lock held = lock();
    hsize_t size = 0;
    if (FLOWRUN_H5(Dget_chunk_storage_size)(id, at.data(), &size) < 0 || size == 0) return false;
    if (filters.empty() ? size != to.size() : size > 2 * to.size() + KiB)
      throw InputError{"its chunk index is damaged"};
    std::vector<u8> stored(filters.empty() ? 0 : size);
    u32 skipped = 0;
    checked(FLOWRUN_H5(Dread_chunk)(id, H5P_DEFAULT, at.data(), &skipped,
                                    filters.empty() ? to.data() : stored.data()));
    held.unlock();
    if (!filters.empty()) decode(filters, stored, to, skipped);
    return true;
  }

  void read_box(const Shape& origin, Bytes to) const {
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

  std::string path;
  std::string name;
  SharedFile file;
  Id id = open_object(file->id, name);
  Id type{FLOWRUN_H5(Dget_type)(id)};
  Id creation{FLOWRUN_H5(Dget_create_plist)(id)};
  Element element = element_of(type);
  Id space = with_every_source([this] { return Id{FLOWRUN_H5(Dget_space)(id)}; });
  Shape shape = shape_of(space);
  H5D_layout_t layout = FLOWRUN_H5(Pget_layout)(creation);
  Shape chunk;
  std::vector<TileCodec> filters;
  bool decodes_chunks = false;
};

// The dataset as it is tiled here, though a SWMR writer may have extended it since.
std::shared_ptr<Source> open_source(const Address& address, const Tiling& tiling,
                                    TiledSource::Room room) {
  const Lock held = lock();
  const auto own = std::make_shared<Dataset>(address);
  if (!own->shape.empty() && std::ranges::equal(own->shape, tiling.shape, std::greater_equal{}))
    own->shape = tiling.shape;
  if (own->tiling().shape != tiling.shape || own->tiling().tile != tiling.tile ||
      own->tiling().item_bytes != tiling.item_bytes)
    throw IoError{fmt::format("can't read '{}': it changed during the job", address.path)};
  return std::make_shared<TiledSource>(
      tiling, room, [own](const Shape& origin, Bytes to) { own->load(origin, to); });
}

// A SWMR writer's appending rewrites chunks and indices all over the file, so only values can tell.
InputFile::Sample sample_of(const Address& address) {
  const auto nothing = [] { return std::string{}; };
  if (address.name.empty()) return nothing;
  const Dataset dataset{address};
  if (elements(dataset.shape) == 0) return nothing;
  return [address, tiling = dataset.tiling()] {
    const int64_t bytes = times(elements(tiling.shape), tiling.item_bytes);
    const auto source = open_source(address, tiling, TiledSource::room_for(tiling, {0, 1}));
    std::string piece(std::min(bytes, 4 * KiB), '\0');
    std::string digests;
    for (const int64_t half : {0, 1, 2}) {
      source->read((bytes - std::ssize(piece)) * half / 2,
                   {reinterpret_cast<u8*>(piece.data()), piece.size()});
      digests += digest(piece);
    }
    return digests;
  };
}

bool is_array(const Id& object) {
  return FLOWRUN_H5(Iget_type)(object) == H5I_DATASET && !is_bare_dimension(object);
}

// A group in another file may hold any.
bool may_be_array(const SharedFile& file, const Link& link) {
  try {
    if (link.is_hard) return is_array(open_object(file->id, link.name));
    const std::optional<Target> target = follow_links(file, link.name);
    return target && (target->trail.size() > 1 || is_array(target->object));
  } catch (const InputError&) {
    return true;
  }
}

std::vector<std::string> datasets_in(const SharedFile& file) {
  std::vector<std::string> names;
  for (const Link& link : links_in(file->id)) {
    if (may_be_array(file, link)) names.push_back(link.name);
  }
  return names;
}

Target chosen_dataset(const SharedFile& file, const std::string& name) {
  constexpr size_t kMostListed = 20;
  // NetCDF renames a variable that has the name of a dimension but isn't its coordinate.
  std::string renamed = name;
  renamed.insert(name.rfind('/') + 1, "_nc4_non_coord_");
  for (const std::string& stored : {name, renamed}) {
    std::optional<Target> target = name.empty() ? std::nullopt : follow_links(file, stored);
    if (!target) continue;
    if (is_array(target->object)) return *std::move(target);
    if (target->trail.size() > 1)
      throw InputError{fmt::format("{} is a group in '{}'; set 'dataset' to one within it", name,
                                   target->holder->input.path())};
  }
  std::vector<std::string> all = datasets_in(file);
  if (all.empty()) throw InputError{"it holds no dataset"};
  if (name.empty() && all.size() == 1) return chosen_dataset(file, all[0]);
  if (all.size() > kMostListed) {
    all.resize(kMostListed);
    all.emplace_back("and more");
  }
  throw InputError{
      fmt::format("{}; set 'dataset' to one of {}",
                  name.empty() ? "it holds several datasets" : "it has no dataset '" + name + "'",
                  fmt::join(all, ", "))};
}

}  // namespace

std::vector<std::string> datasets(const std::string& path) {
  const Lock held = lock();
  return datasets_in(std::make_shared<OpenFile>(path));
}

FoundArray locate(const std::string& path, const std::string& dataset, Allowance allowance) {
  const Lock held = lock();
  std::optional<Target> target = chosen_dataset(std::make_shared<OpenFile>(path), dataset);
  std::vector<Reached> files = with_files_behind(*target);
  InputFile& holder = files[target->trail.size() - 1].file;
  const Address address{holder.path(), target->name,
                        std::ranges::any_of(files, &Reached::has_swmr_writer)};
  if (address.as_swmr) target.reset();  // a file can't be open in both ways
  const Dataset found = target ? Dataset{target->holder, target->name} : Dataset{address};
  const Shape shape = concat(found.shape, found.element.shape);
  FoundArray located{{found.element.dtype, found.element.swapped, shape,
                      metadata_of(found.file->id, found.id, shape.size())}};
  located.cf_attributes = cf_attributes_of(found.id);
  if (const std::optional<FileSource::Part> part = found.part()) {
    located.parts = {*part};
    holder.allow_appending(found.file->file, {part->offset, part->offset + part->bytes});
  } else {
    const Tiling tiling = found.tiling();
    // Without filters to undo, all the work is the library's, which runs on one thread at a time.
    if (found.filters.empty() || !found.decodes_chunks) allowance.threads = 1;
    const TiledSource::Room room = TiledSource::room_for(tiling, allowance);
    located.decoder = {[=] { return open_source(address, tiling, room); }, room.bytes};
  }
  for (auto& [file, has_swmr_writer, name] : files) {
    if (has_swmr_writer) file.allow_writing(sample_of({file.path(), name, true}));
    located.files.push_back(std::move(file));
  }
  return located;
}

}  // namespace flowrun::hdf5
