#include "runtime/io/formats/zarr/hierarchy.hpp"

#include <fcntl.h>

#include <deque>

#include "runtime/base/text.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/formats/datasets.hpp"

namespace flowrun::zarr {
namespace {

constexpr int64_t kLongestDocument = 64 * MiB;
constexpr size_t kMostFolders = 100'000;

std::string text_of(const Store& store, const Store::Value& value) {
  const TileLocation& at = value.wrapped;
  if (std::max(value.bytes, at.bytes) > kLongestDocument)
    throw InputError{fmt::format("it is longer than {}", size_text(kLongestDocument))};
  const File file = File::open(at.path, O_RDONLY);
  if (at.offset + at.bytes > file.size()) throw InputError{"it is truncated"};
  std::vector<u8> stored(at.bytes);
  file.read_at(at.offset, stored);
  std::string text(value.bytes, '\0');
  decode(store.wrapping(), stored, {reinterpret_cast<u8*>(text.data()), text.size()});
  return text;
}

std::string dataset_name(const std::string& folder) {
  return '/' + folder.substr(0, folder.size() - 1);
}

}  // namespace

std::optional<std::string> folder_named(std::string_view name) {
  std::string folder;
  while (!name.empty()) {
    const std::string_view part = name.substr(0, name.find('/'));
    name.remove_prefix(std::min(part.size() + 1, name.size()));
    if (part == ".." || part.find('\0') != part.npos) return std::nullopt;
    if (!part.empty() && part != ".") folder.append(part) += '/';
  }
  return folder;
}

const Json& Hierarchy::own_document(const std::string& key) {
  if (const auto known = documents_.find(key); known != documents_.end()) return known->second;
  try {
    InputFile input = store_->input_for(key);
    const std::optional<Store::Value> value = store_->find(key);
    if (!value) return documents_[key];
    Json parsed = parse_object(text_of(*store_, *value));
    inputs_.push_back(std::move(input));
    return documents_[key] = std::move(parsed);
  } catch (const InputError& error) {
    throw InputError{fmt::format("in {}, {}", key, error.what())};
  }
}

// Consolidated metadata is a copy that may be stale. So it stands in only for a node that has a
// folder and no documents of its own.
const Json& Hierarchy::document(const std::string& folder, const std::string& name) {
  const Json& own = own_document(folder + name);
  if (!own.is_null() || is_described(folder) || !store_->has_folder(folder)) return own;
  if (name != "zarr.json")
    return member(member(own_document(".zmetadata"), "metadata"), folder + name);
  return member(member(member(own_document(name), "consolidated_metadata"), "metadata"),
                dataset_name(folder).substr(1));
}

bool Hierarchy::is_described(const std::string& folder) {
  return std::ranges::any_of(std::array{"zarr.json", ".zarray", ".zgroup"}, [&](const char* name) {
    return !own_document(folder + name).is_null();
  });
}

const Json& Hierarchy::array_at(const std::string& folder) {
  static const Json kNone;
  const Json& node = document(folder, "zarr.json");
  if (node.is_null()) return document(folder, ".zarray");
  const std::string type = text_in(node, "node_type");
  if (type != "array" && type != "group") refuse_member(node, "node_type");
  return type == "array" ? node : kNone;
}

const Json& Hierarchy::attributes_at(const std::string& folder) {
  const Json& node = document(folder, "zarr.json");
  return node.is_null() ? document(folder, ".zattrs") : member(node, "attributes");
}

// From version 0.5, OME's attributes are under its name.
const Json& Hierarchy::pyramid_at(const std::string& folder) {
  const Json& attributes = attributes_at(folder);
  const Json& all =
      member(attributes.contains("ome") ? attributes["ome"] : attributes, "multiscales");
  return all.is_array() && !all.empty() ? all[0] : member(all, "");
}

// A folder with no metadata may be a group too. An array that can't be read is still listed.
std::vector<std::string> Hierarchy::arrays_under(const std::string& folder) {
  const auto may_be_array = [&](const std::string& node) {
    try {
      return !array_at(node).is_null();
    } catch (const InputError&) {
      return true;
    }
  };
  std::vector<std::string> names;
  std::deque<std::string> nodes{folder};
  for (size_t k = 0; k < nodes.size(); ++k) {
    if (may_be_array(nodes[k])) {
      names.push_back(dataset_name(nodes[k]));
      continue;
    }
    for (const std::string& name : store_->folders_in(nodes[k])) {
      if (!name.starts_with('.') && folder_named(name) == name + '/')
        nodes.push_back(nodes[k] + name + '/');
    }
    if (nodes.size() > kMostFolders) {
      throw InputError{
          fmt::format("it has over {} groups and arrays, which is too many to list", kMostFolders)};
    }
  }
  std::ranges::sort(names);
  return names;
}

std::string Hierarchy::chosen_array(const std::string& dataset) {
  const auto inside = [](const std::string& name) {
    if (const std::optional<std::string> folder = folder_named(name)) return *folder;
    throw InputError{fmt::format("the name {} leads outside the store", excerpt(name))};
  };
  std::string folder = inside(dataset);
  if (!array_at(folder).is_null()) return folder;
  if (!store_->has_folder(folder)) refuse_dataset(dataset, arrays_under(""));
  // bioformats2raw numbers the images of a file, of which most have one.
  if (pyramid_at(folder).is_null() && !store_->has_folder(folder + "1/") &&
      !pyramid_at(folder + "0/").is_null())
    folder += "0/";
  // Levels are listed from the finest.
  if (const Json& levels = member(pyramid_at(folder), "datasets");
      levels.is_array() && !levels.empty()) {
    folder += inside(text_in(levels[0], "path"));
    if (!array_at(folder).is_null()) return folder;
    throw InputError{fmt::format("the image's finest level, {}, is missing", dataset_name(folder))};
  }
  const std::vector<std::string> names = arrays_under(folder);
  if (names.empty())
    throw InputError{"it holds no Zarr array: no zarr.json or .zarray describes one"};
  if (names.size() > 1) refuse_dataset("", names);
  return inside(names[0]);
}

}  // namespace flowrun::zarr
