#pragma once

#include <array>
#include <functional>
#include <string>

#include "runtime/base/range.hpp"

namespace flowrun {

class File;

// Tells a regular file from any other, and from itself before a change. Anything else is all zeros.
struct FileVersion {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  int64_t size = 0;
  int64_t written = 0;  // in nanoseconds
  int64_t changed = 0;  // which, unlike `written`, can't be set back
  // Its mode, owner, group and number of links, which move `changed` too.
  std::array<std::uint32_t, 4> status{};

  static FileVersion of(const std::string& path);  // "-" is standard input
  static FileVersion of(const File& file);

  bool exists() const { return inode != 0; }
  // For keys and records that outlast the process. Hosts number their devices differently.
  std::string text() const;
  bool operator==(const FileVersion&) const = default;
};

// A file that a job reads, as it was before the job first did. It stands wherever its path does.
class InputFile {
 public:
  // Gives a digest of some of the data that the job reads.
  using Sample = std::function<std::string()>;

  InputFile() = default;
  // It may be appended to.
  InputFile(std::string path);
  // It may not change at all.
  InputFile(std::string path, const FileVersion& version);
  // A header or a library. The system's own may be upgraded under a job that has loaded them.
  static InputFile of_code(const std::string& path);
  // A folder, none of whose files may change once it has been surveyed.
  static InputFile of_folder(std::string path);

  // Notes how a folder's files are, which takes too long to do for a job that won't read them.
  void survey();
  // Lets it grow, if these bytes of it stay as they are.
  void allow_appending(const File& opened, Range data);
  // Lets it be written anywhere, as long as the sample stays as it is.
  void allow_writing(Sample sample);

  const std::string& path() const { return path_; }
  operator const std::string&() const { return path_; }
  const FileVersion& version() const { return version_; }
  bool is_folder() const { return is_folder_; }

  // What has happened to it since, such as "was replaced", or "" if its data is as it was.
  std::string change() const;

 private:
  enum class Allowed : std::uint8_t { nothing, appending, writing, anything };

  std::string path_;
  FileVersion version_;
  Allowed allowed_ = Allowed::nothing;
  bool is_folder_ = false;
  Sample sample_;
  std::string sampled_;
};

}  // namespace flowrun
