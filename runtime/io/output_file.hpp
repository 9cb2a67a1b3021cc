#pragma once

#include <filesystem>
#include <memory>

#include "runtime/io/disk.hpp"

namespace flowrun {

// Where a result goes. A regular file is written as a draft, which takes the file's place when
// committed and otherwise vanishes. Pipes and devices are written in place.
class OutputFile {
 public:
  // Checks the path, and touches nothing. "-" is standard output.
  explicit OutputFile(std::string path);
  OutputFile(OutputFile&&) = default;
  ~OutputFile();

  const std::string& name() const { return path_; }
  bool is_regular() const { return kind_ == Kind::regular; }
  bool is_seekable() const { return kind_ != Kind::stream; }
  // The path without links, so two names for one place compare equal.
  const std::filesystem::path& target() const { return target_; }
  std::string replaces() const { return old_ ? path_ : ""; }

  void open(const Stopping& stopping);
  void reserve(int64_t bytes);
  void bypass_cache();
  const std::shared_ptr<DiskFile>& file() const { return file_; }
  void append(ConstBytes bytes);
  void append(std::string_view text) {
    append({reinterpret_cast<const u8*>(text.data()), text.size()});
  }
  void sync();
  void commit();

 private:
  enum class Kind : std::uint8_t { regular, seekable_device, stream };

  void open_draft();
  void open_in_place();

  std::string path_;
  std::filesystem::path target_;
  Kind kind_ = Kind::regular;
  std::optional<struct stat> old_;
  std::string draft_name_;  // once the draft has one
  std::shared_ptr<DiskFile> file_;
  Stopping stopping_;
};

}  // namespace flowrun
