#pragma once

#include <filesystem>

#include "runtime/io/file.hpp"

namespace flowrun {

// Where a result that is a folder goes. It is written as a draft, which takes the place of the old
// folder when committed. The run's Journal removes a draft that is never committed.
class OutputFolder {
 public:
  // Checks the path, and touches nothing.
  explicit OutputFolder(std::string path);
  OutputFolder(const OutputFolder&) = delete;
  ~OutputFolder();

  const std::string& name() const { return path_; }
  // The path without links or a last slash.
  const std::filesystem::path& target() const { return target_; }
  std::string replaces() const;

  // After a restore, `open` continues the draft that was saved.
  void archive(Archive& archive) { resumed_ = resumed_ || archive.restoring(); }
  void open();
  // Opens the first rank's draft on the others, who know it by an empty file that it is given under
  // this key. Returns false if they can't all reach it.
  bool share(Ranks& ranks, const std::string& key);

  // Any thread may call these. A key is a path within the draft, whose folders are made as needed.
  // Writing at 0 starts the file afresh.
  void write(const std::string& key, int64_t offset, ConstBytes bytes) const;
  bool has(const std::string& key) const;

  void persist();
  void commit() const;

 private:
  void open_draft();
  File open_file(const std::string& key, int flags) const;

  std::string path_;
  std::filesystem::path target_;
  File draft_;
  bool resumed_ = false;
  bool removes_draft_ = false;  // another rank does, since the first may be killed
};

// The same for any spelling of a path, whether that is to be a file or a folder.
std::filesystem::path place_of(std::string path);

// Gives a draft that is a folder its name, and removes the folder that had it.
void put_folder_in_place(const std::filesystem::path& target, const std::string& name);

}  // namespace flowrun
