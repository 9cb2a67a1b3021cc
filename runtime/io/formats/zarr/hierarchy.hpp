// A store's groups and arrays. Each is named by its folder, which is "" or ends in a slash.
#pragma once

#include <map>

#include "runtime/io/formats/zarr/json.hpp"
#include "runtime/io/formats/zarr/store.hpp"

namespace flowrun::zarr {

// The folder for a name such as "/a/b". None if the name could lead out of the store.
std::optional<std::string> folder_named(std::string_view name);

class Hierarchy {
 public:
  explicit Hierarchy(std::shared_ptr<const Store> store) : store_{std::move(store)} {}

  // An array's zarr.json or .zarray, or else null.
  const Json& array_at(const std::string& folder);
  const Json& attributes_at(const std::string& folder);
  // An OME-Zarr image's description of its levels, or else null.
  const Json& pyramid_at(const std::string& folder);

  // As users name them, such as "/a/b".
  std::vector<std::string> arrays_under(const std::string& folder);
  // The folder of the array that a `dataset` means, which may be empty or name a group.
  std::string chosen_array(const std::string& dataset);

  // The documents that have been read.
  std::vector<InputFile> inputs() const { return inputs_; }

 private:
  const Json& own_document(const std::string& key);
  const Json& document(const std::string& folder, const std::string& name);
  bool is_described(const std::string& folder);

  std::shared_ptr<const Store> store_;
  std::map<std::string, Json> documents_;
  std::vector<InputFile> inputs_;
};

}  // namespace flowrun::zarr
