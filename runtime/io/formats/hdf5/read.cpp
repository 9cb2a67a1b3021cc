#include "runtime/io/formats/hdf5/read.hpp"

#include "runtime/base/digest.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/formats/datasets.hpp"
#include "runtime/io/formats/hdf5/attributes.hpp"
#include "runtime/io/formats/hdf5/dimensions.hpp"
#include "runtime/io/formats/hdf5/extended.hpp"
#include "runtime/io/formats/hdf5/virtual.hpp"

namespace flowrun::hdf5 {
namespace {

// A SWMR writer's appending rewrites chunks and indices all over the file, so only values can tell.
InputFile::Sample sample_of(const Address& address) {
  const auto nothing = [] { return std::string{}; };
  if (address.name.empty()) return nothing;
  const Dataset dataset{address};
  if (elements(dataset.shape) == 0) return nothing;
  return [address, shape = dataset.shape] {
    const Lock held = lock();
    Dataset now{address};
    now.shape = shape;
    const Tiling grid = now.tiling();
    std::string tile(grid.tile_bytes(), '\0');
    std::string digests;
    for (const int64_t half : {0, 1, 2}) {
      now.make(grid.origin_of((grid.count() - 1) * half / 2),
               {reinterpret_cast<u8*>(tile.data()), tile.size()});
      digests += digest(tile);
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
  if (name.empty() && all.size() == 1) return chosen_dataset(file, all[0]);
  refuse_dataset(name, std::move(all));
}

StoredArray with_unwritten_records(const Dataset& variable, bool as_swmr, const Shape& shape) {
  std::vector<u8> fill = variable.fill();
  if (fill.empty() || !variable.element.is_plain) {
    throw InputError{fmt::format("{} has values for {} of its {}, and no fill value for the rest",
                                 variable.name, shape_text(variable.shape), shape_text(shape))};
  }
  return extended(variable.stored(as_swmr), shape, std::move(fill));
}

// `shape_read` gives the shape that the format takes a dataset to have.
FoundArray locate_with(const std::string& path, const std::string& dataset,
                       Shape (*shape_read)(const Dataset&)) {
  const Lock held = lock();
  std::optional<Target> target = chosen_dataset(std::make_shared<OpenFile>(path), dataset);
  std::vector<Reached> files = with_files_behind(*target);
  InputFile& holder = files[target->trail.size() - 1].file;
  const Address address{holder.path(), target->name,
                        std::ranges::any_of(files, &Reached::has_swmr_writer)};
  if (address.as_swmr) target.reset();  // a file can't be open in both ways
  const Dataset found = target ? Dataset{target->holder, target->name} : Dataset{address};
  const Shape own = shape_read(found);
  const Shape shape = concat(own, found.element.shape);
  FoundArray located{{found.element.dtype, found.element.swapped, shape,
                      metadata_of(found.file->id, found.id, own, shape.size())}};
  located.cf_attributes = cf_attributes_of(found.id);
  if (own != found.shape && elements(own) > 0) {
    located.stored =
        std::make_shared<StoredArray>(with_unwritten_records(found, address.as_swmr, own));
  } else if (const std::optional<FileSource::Part> part = found.part()) {
    located.parts = {*part};
    holder.allow_appending(found.file->file, {part->offset, part->offset + part->bytes});
  } else if (address.as_swmr || !locate_sources(found, located)) {
    located.stored = std::make_shared<StoredArray>(found.stored(address.as_swmr));
  }
  for (auto& [file, has_swmr_writer, name] : files) {
    if (has_swmr_writer) file.allow_writing(sample_of({file.path(), name, true}));
    located.files.push_back(std::move(file));
  }
  return located;
}

}  // namespace

std::vector<std::string> datasets(const std::string& path) {
  const Lock held = lock();
  return datasets_in(std::make_shared<OpenFile>(path));
}

FoundArray locate(const std::string& path, const std::string& dataset, Allowance) {
  return locate_with(path, dataset, [](const Dataset& found) { return found.shape; });
}

FoundArray locate_variable(const std::string& path, const std::string& name) {
  return locate_with(path, name, [](const Dataset& found) { return shape_as_variable(found.id); });
}

}  // namespace flowrun::hdf5
