// A Zarr store maps keys, such as "t/c/0/1", to values: a folder's files, or a zip file's members.
#pragma once

#include <memory>

#include "runtime/io/input_file.hpp"
#include "runtime/io/stored_array.hpp"

namespace flowrun::zarr {

// Any thread may use one.
class Store {
 public:
  struct Value {
    TileLocation wrapped;  // which `wrapping` decodes
    int64_t bytes;
    std::optional<int64_t> plain_offset;  // in the same file, unless the store compressed it
  };

  virtual ~Store() = default;

  // None only if the key is surely absent.
  virtual std::optional<Value> find(const std::string& key) const = 0;
  // The names of the folders in one, which is "" or ends in a slash.
  virtual std::vector<std::string> folders_in(const std::string& folder) const = 0;
  virtual bool has_folder(const std::string& folder) const = 0;
  // What must not change while a job uses a key, or all those in a folder.
  virtual InputFile input_for(const std::string& key) const = 0;

  virtual std::vector<TileCodec> wrapping() const { return {}; }
  virtual bool compresses_any_in(const std::string& /*folder*/) const { return false; }
  virtual int64_t memory() const { return 0; }
};

std::shared_ptr<const Store> open_folder(const std::string& path);
std::shared_ptr<const Store> open_zip(const std::string& path);

}  // namespace flowrun::zarr
