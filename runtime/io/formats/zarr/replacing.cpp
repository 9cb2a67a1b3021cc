#include "runtime/io/formats/zarr/replacing.hpp"

#include <unistd.h>

#include <charconv>

#include "runtime/io/formats/container.hpp"
#include "runtime/io/formats/zarr/hierarchy.hpp"
#include "runtime/io/formats/zarr/layout.hpp"

namespace flowrun::zarr {
namespace {

namespace fs = std::filesystem;

// What a folder's metadata says that it may hold.
struct Node {
  std::set<std::string> documents;
  std::optional<Layout> array{};
};

std::optional<Node> node_at(const fs::path& folder, const Json& array) {
  std::optional<Node> node;
  if (fs::exists(folder / "zarr.json")) {
    node = {{"zarr.json"}};
  } else if (const char* name = array.is_null() ? ".zgroup" : ".zarray";
             fs::exists(folder / name)) {
    node = {{name, ".zattrs", ".zmetadata"}};
  }
  if (node && !array.is_null()) node->array = layout_from(array);
  return node;
}

// Whether this is the key of one of the array's chunks, or a folder on the way to some.
bool has_key(const Layout& array, const std::string& key, bool is_folder) {
  Shape position(array.shape.size());
  size_t at = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    if ((at = key.find_first_of("0123456789", at)) == std::string::npos) break;
    at = std::from_chars(&key[at], key.data() + key.size(), position[axis]).ptr - key.data();
    if (position[axis] >= ceil_div(array.shape[axis], array.chunk[axis])) return false;
  }
  const std::string whole = array.key_of(position);
  return is_folder ? whole.starts_with(key + "/") : whole == key;
}

std::string other_than_chunks(const fs::path& folder, const Node& array) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
    const std::string key = entry.path().native().substr(folder.native().size() + 1);
    const bool is_folder = !entry.is_symlink() && entry.is_directory();
    const bool is_file = !entry.is_symlink() && entry.is_regular_file();
    if (is_file && array.documents.contains(key)) continue;
    if (!(is_folder || is_file) || !has_key(*array.array, key, is_folder)) return key;
    if (is_folder && access(entry.path().c_str(), W_OK) != 0)
      throw InputError{failure_text("remove", entry.path(), errno)};
  }
  return "";
}

// Something in the folder that isn't of these arrays, or "".
std::string other_content(Hierarchy& store, const fs::path& folder, const std::string& path,
                          const std::set<std::string>& arrays) {
  const std::string group = path.empty() ? "" : path + "/";
  const std::optional<Node> node = node_at(folder, store.array_at(group));
  if (!node && path.empty() && fs::is_empty(folder)) return "";
  if (!node) return path.empty() ? "files that aren't a Zarr store's" : fmt::format("'{}'", path);
  if (access(folder.c_str(), W_OK) != 0) throw InputError{failure_text("remove", folder, errno)};
  if (node->array) {
    if (!arrays.contains(path))
      return path.empty() ? "an array at its root" : fmt::format("the array '{}'", path);
    const std::string other = other_than_chunks(folder, *node);
    return other.empty() ? "" : fmt::format("'{}{}'", group, other);
  }
  const auto within = arrays.lower_bound(group);
  if (within == arrays.end() || !within->starts_with(group))
    return fmt::format("the group '{}'", path);
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    const std::string name = entry.path().filename();
    if (!entry.is_symlink() && entry.is_regular_file() && node->documents.contains(name)) continue;
    if (entry.is_symlink() || !entry.is_directory()) return fmt::format("'{}{}'", group, name);
    if (std::string other = other_content(store, entry, group + name, arrays); !other.empty())
      return other;
  }
  return store.attributes_at(group).empty() ? ""
                                            : fmt::format("attributes of the group '/{}'", path);
}

}  // namespace

void require_outside_stores(const fs::path& folder, const std::string& name) {
  const fs::path parent = folder.parent_path();
  for (const char* document : {"zarr.json", ".zgroup", ".zarray", ".zmetadata"}) {
    if (std::error_code unreadable; !fs::exists(parent / document, unreadable)) continue;
    throw InputError{fmt::format(
        "'{}' lies within a Zarr store, which flowrun writes only as a whole; write to a new one",
        name)};
  }
}

void require_only(const fs::path& folder, const std::string& name,
                  const std::set<std::string>& arrays) {
  std::string other;
  try {
    Hierarchy store{open_folder(folder)};
    other = other_content(store, folder, "", arrays);
  } catch (const std::exception& error) {
    throw InputError{
        fmt::format("can't tell what replacing '{}' would lose: {}", name, error.what())};
  }
  if (!other.empty()) refuse_to_replace(name, other);
}

}  // namespace flowrun::zarr
