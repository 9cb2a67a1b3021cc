#include "runtime/io/formats/zarr/read.hpp"

#include <filesystem>

#include "runtime/io/coordinates.hpp"
#include "runtime/io/formats/zarr/chunks.hpp"
#include "runtime/io/formats/zarr/hierarchy.hpp"

namespace flowrun::zarr {
namespace {

constexpr const char* kXarrayNames = "_ARRAY_DIMENSIONS";

std::shared_ptr<const Store> open_store(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent) ? open_folder(path) : open_zip(path);
}

std::string parent_of(const std::string& folder) {
  return folder.substr(0, folder.size() < 2 ? 0 : folder.rfind('/', folder.size() - 2) + 1);
}

std::vector<u8> all_bytes(const StoredArray& line) {
  const int64_t size = line.grid.shape[0] * line.grid.item_bytes;
  TileLoader loader;
  std::vector<u8> bytes;
  std::vector<u8> tile(line.grid.tile_bytes());
  for (int64_t k = 0; k < line.grid.count(); ++k) {
    loader.load(line, k, tile);
    bytes.insert(bytes.end(), tile.begin(),
                 tile.begin() + std::min(std::ssize(tile), size - std::ssize(bytes)));
  }
  return bytes;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : store_{open_store(path)} {}

  FoundArray locate(const std::string& dataset) {
    const std::string folder = nodes_.chosen_array(dataset);
    const Layout layout = layout_at(folder);
    const AttributeMap attributes = attributes_of(folder);
    const size_t rank = layout.shape.size();
    std::vector<Dimension> dimensions;
    for (const std::string& name : dimension_names(folder, rank))
      dimensions.push_back(dimension(folder, name, layout.shape[dimensions.size()]));
    FoundArray found{{layout.type.dtype, layout.type.swapped, layout.shape,
                      metadata_of(entries_of(attributes), std::move(dimensions), rank)}};
    found.cf_attributes = cf_attributes_of(attributes);
    found.files = nodes_.inputs();
    if (elements(layout.shape) == 0) {
      found.parts = {{found.files.at(0).path(), 0, 0}};
    } else {
      found.stored = std::make_shared<StoredArray>(chunks_of(store_, folder, layout));
    }
    found.files.push_back(store_->input_for(folder));
    for (const std::string& other : coordinates_) found.files.push_back(store_->input_for(other));
    return found;
  }

 private:
  // Nested keys are older than `dimension_separator`. Unnoticed, every chunk would seem absent.
  Layout layout_at(const std::string& folder) {
    const Json& array = nodes_.array_at(folder);
    Layout layout = layout_from(array);
    const auto is_index = [](const std::string& name) {
      return name.find_first_not_of("0123456789") == std::string::npos;
    };
    if (array["zarr_format"] == 2 && member(array, "dimension_separator").is_null() &&
        std::ranges::any_of(store_->folders_in(folder), is_index))
      layout.separator = '/';
    return layout;
  }

  bool is_level_of_an_image(const std::string& folder) {
    return member(nodes_.pyramid_at(parent_of(folder)), "datasets").is_array();
  }

  AttributeMap attributes_of(const std::string& folder) {
    const Json& array = nodes_.array_at(folder);
    Json attributes = nodes_.attributes_at(folder);
    // In version 2, xarray keeps `_FillValue` as the fill value. An image's is only its background.
    if (member(array, "zarr_format") == 2 && attributes.contains(kXarrayNames) &&
        !member(array, "fill_value").is_null() && !is_level_of_an_image(folder))
      attributes["_FillValue"] = array["fill_value"];
    return attributes_from(attributes);
  }

  // None, or one for each axis, which may be empty.
  std::vector<std::string> dimension_names(const std::string& folder, size_t rank) {
    const Json* list = &member(nodes_.array_at(folder), "dimension_names");
    if (list->is_null()) list = &member(nodes_.attributes_at(folder), kXarrayNames);
    if (list->is_null() && is_level_of_an_image(folder))
      list = &member(nodes_.pyramid_at(parent_of(folder)), "axes");
    if (!list->is_array() || list->size() != rank) return {};
    std::vector<std::string> names;
    for (const Json& axis : *list) {
      const Json& name = axis.is_object() ? member(axis, "name") : axis;
      names.push_back(name.is_string() ? name.get<std::string>() : "");
    }
    return names;
  }

  // The layout of an array that is the coordinate of a dimension, if it is one that can be read.
  std::optional<Layout> coordinate_layout(const std::string& folder, const std::string& name,
                                          int64_t size) {
    const Json& array = nodes_.array_at(folder);
    if (array.is_null() || dimension_names(folder, 1) != std::vector{name}) return std::nullopt;
    try {
      Layout layout = layout_from(array);
      if (can_label(layout.type.dtype, layout.shape, size) && layout.shape[0] == size &&
          layout.chunk[0] <= Coordinate::kLongest)
        return layout;
    } catch (const InputError&) {
      // Such as one of text or dates.
    }
    return std::nullopt;
  }

  // Its coordinate is the array of its name, in the same group or the nearest one above.
  Dimension dimension(std::string group, const std::string& name, int64_t size) {
    if (size == 0 || folder_named(name) != name + '/') return {name};
    while (!group.empty()) {
      group = parent_of(group);
      const std::string folder = group + name + '/';
      const std::optional<Layout> layout = coordinate_layout(folder, name, size);
      if (!layout) continue;
      coordinates_.push_back(folder);
      const AttributeMap attributes = attributes_of(folder);
      return labelled_dimension(
          name, {layout->type.dtype, layout->type.swapped, cf_attributes_of(attributes)},
          all_bytes(chunks_of(store_, folder, *layout)), entries_of(attributes));
    }
    return {name};
  }

  std::shared_ptr<const Store> store_;
  Hierarchy nodes_{store_};
  std::vector<std::string> coordinates_;
};

}  // namespace

FoundArray locate(const std::string& path, const std::string& dataset, Allowance) {
  return Reader{path}.locate(dataset);
}

std::vector<std::string> datasets(const std::string& path) {
  return Hierarchy{open_store(path)}.arrays_under("");
}

}  // namespace flowrun::zarr
