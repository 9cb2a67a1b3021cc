#include "runtime/io/formats/hdf5/read.hpp"

#include <fcntl.h>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/hdf5/filters.hpp"
#include "runtime/io/formats/hdf5/library.hpp"
#include "runtime/io/tiled_source.hpp"

namespace flowrun::hdf5 {
namespace {

std::vector<hsize_t> unsigned_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

// An open dataset, and how it is stored. It is made under the lock.
struct Dataset {
  Dataset(const std::string& file_name, const std::string& dataset_name)
      : path{file_name}, name{dataset_name}, file{open_file(path)} {
    if (layout != H5D_CHUNKED) return;
    std::vector<hsize_t> sizes(shape.size());
    checked(FLOWRUN_H5(Pget_chunk)(creation, static_cast<int>(sizes.size()), sizes.data()));
    chunk.assign(sizes.begin(), sizes.end());
    unsigned edges_are_unfiltered = 0;
    checked(FLOWRUN_H5(Pget_chunk_opts)(creation, &edges_are_unfiltered));
    decodes_chunks = element.is_plain && edges_are_unfiltered == 0;
    for (int k = 0; k < FLOWRUN_H5(Pget_nfilters)(creation); ++k) {
      unsigned first_parameter = 0;
      size_t count = 1;
      const int filter = checked(FLOWRUN_H5(Pget_filter2)(creation, k, nullptr, &count,
                                                          &first_parameter, 0, nullptr, nullptr));
      filters.push_back({filter, first_parameter});
      decodes_chunks = decodes_chunks && can_undo(filter);
    }
  }

  // Where the whole array lies as it is, if it does.
  std::optional<FileSource::Part> part() const {
    const int64_t bytes = bytes_of(element.dtype, elements(shape));
    if (bytes == 0) return FileSource::Part{path, 0, 0};
    if (layout != H5D_CONTIGUOUS || !element.is_plain ||
        FLOWRUN_H5(Pget_external_count)(creation) != 0 ||
        FLOWRUN_H5(Dget_storage_size)(id) != static_cast<hsize_t>(bytes))
      return std::nullopt;
    const auto offset = static_cast<int64_t>(FLOWRUN_H5(Dget_offset)(id));
    if (offset < 0 || offset > File::open(holder(), O_RDONLY).size() - bytes)
      throw InputError{"it is truncated: the dataset ends past the end of the file"};
    return FileSource::Part{holder(), offset, bytes};
  }

  // A link may lead to another file.
  std::string holder() const {
    std::string text(checked(FLOWRUN_H5(Fget_name)(id, nullptr, 0)), '\0');
    FLOWRUN_H5(Fget_name)(id, text.data(), text.size() + 1);
    return text;
  }

  // Its chunks, or else slabs of about a megabyte.
  Tiling tiling() const {
    Tiling all{shape.empty() ? Shape{1} : shape, chunk, bytes_of(element.dtype, 1)};
    if (!chunk.empty()) return all;
    all.tile = all.shape;
    int64_t room = MiB / all.item_bytes;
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
    if (!filters.empty()) undo_filters(filters, skipped, std::move(stored), to);
    return true;
  }

  void read_box(const Shape& origin, Bytes to) const {
    std::ranges::fill(to, 0);  // what has no fill value is left untouched
    const Lock held = lock();
    const Shape tile = tiling().tile;
    const Id in_file{FLOWRUN_H5(Dget_space)(id)};
    const Id in_memory = space_of(tile);
    Shape box(shape.size());
    for (size_t k = 0; k < box.size(); ++k) box[k] = std::min(tile[k], shape[k] - origin[k]);
    const auto select = [&](const Id& space, const Shape& start) {
      if (box.empty()) return;
      checked(FLOWRUN_H5(Sselect_hyperslab)(space, H5S_SELECT_SET, unsigned_sizes(start).data(),
                                            nullptr, unsigned_sizes(box).data(), nullptr));
    };
    select(in_file, origin);
    select(in_memory, Shape(box.size()));
    const Id converted = type_of(element.dtype);
    checked(FLOWRUN_H5(Dread)(id, element.is_plain ? type : converted, in_memory, in_file,
                              H5P_DEFAULT, to.data()));
  }

  std::string path;
  std::string name;
  Id file;
  Id id{FLOWRUN_H5(Dopen2)(file, name.c_str(), H5P_DEFAULT)};
  Id type{FLOWRUN_H5(Dget_type)(id)};
  Id creation{FLOWRUN_H5(Dget_create_plist)(id)};
  Element element = element_of(type);
  Shape shape = shape_of(Id{FLOWRUN_H5(Dget_space)(id)});
  H5D_layout_t layout = FLOWRUN_H5(Pget_layout)(creation);
  Shape chunk;
  std::vector<Filter> filters;
  bool decodes_chunks = false;
};

std::optional<MetaValue> value_of(const Id& attribute) {
  const Id type{FLOWRUN_H5(Aget_type)(attribute)};
  if (FLOWRUN_H5(Sget_simple_extent_npoints)(Id{FLOWRUN_H5(Aget_space)(attribute)}) != 1)
    return std::nullopt;
  const auto read = [&](auto value, hid_t as) {
    checked(FLOWRUN_H5(Aread)(attribute, as, &value));
    return value;
  };
  const H5T_class_t kind = FLOWRUN_H5(Tget_class)(type);
  if (kind == H5T_INTEGER) return read(int64_t{}, type_of(DType::int64));
  if (kind == H5T_FLOAT) return read(double{}, type_of(DType::float64));
  if (kind != H5T_STRING) return std::nullopt;
  if (FLOWRUN_H5(Tis_variable_str)(type) > 0) {
    const std::shared_ptr<char> text{read(static_cast<char*>(nullptr), type),
                                     FLOWRUN_H5(free_memory)};
    return text ? text.get() : "";
  }
  std::string text(FLOWRUN_H5(Tget_size)(type), '\0');
  checked(FLOWRUN_H5(Aread)(attribute, type, text.data()));
  return text.substr(0, text.find('\0'));
}

// Gathers the names that one of the library's walks passes to it.
template <class Info>
herr_t add_name(hid_t, const char* name, const Info*, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

Metadata metadata_of(const Dataset& dataset) {
  std::vector<std::string> names;
  checked(FLOWRUN_H5(Aiterate2)(dataset.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, &names));
  Metadata meta;
  for (const std::string& name : names) {
    if (const auto value = value_of(Id{FLOWRUN_H5(Aopen)(dataset.id, name.c_str(), H5P_DEFAULT)}))
      meta.adopt(name, *value, dataset.shape.size());
  }
  // As gravitational-wave observatories write it.
  const MetaEntries& facts = meta.facts;
  if (facts.contains("Xspacing") && facts.contains("Xunits") &&
      facts.at("Xunits") == MetaValue{"second"})
    meta.adopt("tsamp", facts.at("Xspacing"), dataset.shape.size());
  return meta;
}

bool is_dataset(const Id& file, const std::string& name) {
  const hid_t object = FLOWRUN_H5(Oopen)(file, name.c_str(), H5P_DEFAULT);
  return object >= 0 && FLOWRUN_H5(Iget_type)(Id{object}) == H5I_DATASET;
}

std::string chosen_dataset(const std::string& path, const std::string& name) {
  constexpr size_t kMostListed = 20;
  if (!name.empty() && is_dataset(open_file(path), name)) return name;
  std::vector<std::string> all = datasets(path);
  if (all.empty()) throw InputError{"it holds no dataset"};
  if (name.empty() && all.size() == 1) return all[0];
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
  const Id file = open_file(path);
  std::vector<std::string> names;
  checked(FLOWRUN_H5(Lvisit)(file, H5_INDEX_NAME, H5_ITER_INC, add_name, &names));
  for (std::string& name : names) name.insert(0, "/");
  std::erase_if(names, [&](const std::string& name) { return !is_dataset(file, name); });
  return names;
}

FoundArray locate(const std::string& path, const std::string& dataset, Allowance allowance) {
  const Lock held = lock();
  const Dataset found{path, chosen_dataset(path, dataset)};
  FoundArray located{{found.element.dtype, found.element.swapped, found.shape, metadata_of(found)}};
  located.other_files = {found.holder()};
  if (const std::optional<FileSource::Part> part = found.part()) {
    located.parts = {*part};
    return located;
  }
  if (std::ranges::count(found.chunk, 0) > 0) throw InputError{"its chunks are empty"};
  const Tiling tiling = found.tiling();
  // Without filters to undo, all the work is the library's, which runs on one thread at a time.
  if (found.filters.empty() || !found.decodes_chunks) allowance.threads = 1;
  const TiledSource::Room room = TiledSource::room_for(tiling, allowance);
  const auto open = [=, name = found.name] {
    const Lock opening = lock();
    const auto own = std::make_shared<Dataset>(path, name);
    if (own->tiling().shape != tiling.shape || own->tiling().tile != tiling.tile ||
        own->tiling().item_bytes != tiling.item_bytes)
      throw IoError{fmt::format("can't read '{}': it changed during the job", path)};
    return std::make_shared<TiledSource>(
        tiling, room, [own](const Shape& origin, Bytes to) { own->load(origin, to); });
  };
  located.decoder = {open, room.bytes};
  return located;
}

}  // namespace flowrun::hdf5
