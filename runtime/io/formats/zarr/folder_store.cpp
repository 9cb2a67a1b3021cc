#include <filesystem>

#include "runtime/io/file.hpp"
#include "runtime/io/formats/zarr/store.hpp"

namespace flowrun::zarr {
namespace {

namespace fs = std::filesystem;

class FolderStore final : public Store {
 public:
  explicit FolderStore(const std::string& path) : root_{path.ends_with('/') ? path : path + '/'} {}

  // An absent chunk is the fill value, so one that can't be reached mustn't pass for absent.
  std::optional<Value> find(const std::string& key) const override {
    std::string path = root_ + key;
    struct stat found{};
    if (lstat(path.c_str(), &found) != 0) {
      if (errno != ENOENT && errno != ENAMETOOLONG)
        throw InputError{failure_text("open", path, errno)};
      refuse_broken_link_above(key);
      return std::nullopt;
    }
    if (S_ISLNK(found.st_mode) && stat(path.c_str(), &found) != 0)
      throw InputError{failure_text("follow the link", path, errno)};
    if (!S_ISREG(found.st_mode)) throw InputError{fmt::format("'{}' is not a file", path)};
    return Value{{std::move(path), 0, found.st_size}, found.st_size, 0};
  }

  std::vector<std::string> folders_in(const std::string& folder) const override {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry{root_ + folder, error}, end; !error && entry != end;
         entry.increment(error)) {
      if (std::error_code broken; entry->is_directory(broken))
        names.push_back(entry->path().filename());
    }
    if (error) throw InputError{failure_text("list", root_ + folder, error.value())};
    return names;
  }

  bool has_folder(const std::string& folder) const override {
    std::error_code absent;
    return fs::is_directory(root_ + folder, absent);
  }

  InputFile input_for(const std::string& key) const override {
    if (key.empty() || key.ends_with('/')) return InputFile::of_folder(root_ + key);
    return {root_ + key, FileVersion::of(root_ + key)};
  }

 private:
  void refuse_broken_link_above(const std::string& key) const {
    for (fs::path above = fs::path{key}.parent_path(); !above.empty();
         above = above.parent_path()) {
      const std::string path = root_ + above.native();
      struct stat found{};
      if (stat(path.c_str(), &found) == 0) return;
      if (lstat(path.c_str(), &found) == 0)
        throw InputError{failure_text("follow the link", path, ENOENT)};
    }
  }

  std::string root_;
};

}  // namespace

std::shared_ptr<const Store> open_folder(const std::string& path) {
  return std::make_shared<FolderStore>(path);
}

}  // namespace flowrun::zarr
