#include "runtime/io/input_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <filesystem>
#include <flowrun/errors.hpp>

#include "runtime/base/digest.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

constexpr int64_t kPerSecond = 1'000'000'000;

std::string openable(const std::string& path) { return path == "-" ? "/proc/self/fd/0" : path; }

FileVersion version_from(const struct stat& found) {
  if (!S_ISREG(found.st_mode)) return {};
  const auto nanoseconds = [](timespec time) {
    return static_cast<int64_t>(Int128{time.tv_sec} * kPerSecond + time.tv_nsec);
  };
  return {found.st_dev,
          found.st_ino,
          found.st_size,
          nanoseconds(found.st_mtim),
          nanoseconds(found.st_ctim),
          {found.st_mode, found.st_uid, found.st_gid, static_cast<std::uint32_t>(found.st_nlink)}};
}

// Only such a file is likely to grow. A sample of an older one would often wait for a disk.
bool is_recent(const FileVersion& version) {
  constexpr int64_t kSeconds = 3600;
  return version.changed / kPerSecond > std::time(nullptr) - kSeconds;
}

// All of a small range, or else pieces from its start to its end. Files under /sys hold less than
// their size says.
std::string digest_of_pieces(const File& file, Range data) {
  constexpr int64_t kPiece = 2 * KiB;
  constexpr int64_t kMostPieces = 16;
  std::array<char, kMostPieces * kPiece> bytes;
  size_t size = 0;
  const auto add = [&](int64_t offset, int64_t count) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(file.descriptor(), &bytes[size], count, offset));
    if (got < 0) file.fail("read", errno);
    size += got;
  };
  const int64_t pieces = std::clamp<int64_t>(data.size() / (256 * KiB), 2, kMostPieces);
  if (data.size() <= 4 * kPiece) {
    add(data.begin, data.size());
  } else {
    for (int64_t k = 0; k < pieces; ++k)
      add(data.begin + (data.size() - kPiece) * k / (pieces - 1), kPiece);
  }
  return digest({bytes.data(), size});
}

// Its size is how many files it holds, and its times are sums of hashes of theirs. Hidden files,
// such as a file manager's, don't count.
FileVersion version_of_folder(const std::string& path) {
  constexpr size_t kBatch = 4096;
  struct stat folder{};
  if (stat(path.c_str(), &folder) != 0) return {};
  std::atomic<int64_t> count = 0;
  std::atomic<int64_t> written = 0;
  std::atomic<int64_t> changed = 0;
  std::vector<std::string> batch;
  const auto add = [&](size_t k) {
    const FileVersion file = FileVersion::of(batch[k]);
    const auto hash = [&](int64_t time) {
      return static_cast<int64_t>(std::hash<std::string>{}(
          fmt::format("{} {} {} {}", batch[k].substr(path.size()), file.inode, file.size, time)));
    };
    ++count;
    written += hash(file.written);
    changed += hash(file.changed);
  };
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::recursive_directory_iterator entry{path, error}, end; !error && entry != end;) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code broken; !entry->is_directory(broken)) {
      batch.push_back(entry->path());
    }
    if (entry.increment(error) != end && batch.size() < kBatch) continue;
    each_in_parallel(batch.size(), add);
    batch.clear();
  }
  if (error) throw InputError{failure_text("list all of", path, error.value())};
  return {folder.st_dev, folder.st_ino, count, written, changed};
}

}  // namespace

FileVersion FileVersion::of(const std::string& path) {
  struct stat found{};
  stat(openable(path).c_str(), &found);
  return version_from(found);
}

FileVersion FileVersion::of(const File& file) { return version_from(file.status()); }

std::string FileVersion::text() const { return fmt::format("{} {} {}\n", inode, size, changed); }

InputFile::InputFile(std::string path) : path_{std::move(path)}, version_{FileVersion::of(path_)} {
  if (!is_recent(version_)) return;
  const File file{open(openable(path_).c_str(), O_RDONLY | O_CLOEXEC), path_};
  if (file) allow_appending(file, {0, version_.size});
}

InputFile::InputFile(std::string path, const FileVersion& version)
    : path_{std::move(path)}, version_{version} {}

InputFile InputFile::of_code(const std::string& path) {
  InputFile code{path, FileVersion::of(path)};
  const std::string normal = std::filesystem::path{path}.lexically_normal();
  for (const char* folder : {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/include/"}) {
    if (normal.starts_with(folder)) code.allowed_ = Allowed::anything;
  }
  return code;
}

InputFile InputFile::of_folder(std::string path) {
  InputFile folder{std::move(path), {}};
  folder.is_folder_ = true;
  return folder;
}

void InputFile::survey() {
  if (is_folder_) version_ = version_of_folder(path_);
}

void InputFile::allow_appending(const File& opened, Range data) {
  if (!is_recent(version_)) return;
  sampled_ = digest_of_pieces(opened, data);
  allowed_ = Allowed::appending;
  sample_ = [path = path_, data] {
    return digest_of_pieces(File::open(openable(path), O_RDONLY), data);
  };
}

void InputFile::allow_writing(Sample sample) {
  allowed_ = Allowed::writing;
  sample_ = std::move(sample);
  sampled_ = sample_();
}

std::string InputFile::change() const {
  if (!version_.exists() || allowed_ == Allowed::anything) return "";
  if (is_folder_) return version_of_folder(path_).written == version_.written ? "" : "was changed";
  const FileVersion now = FileVersion::of(path_);
  if (now == version_) return "";
  if (!now.exists()) return "was removed";
  if (now.device != version_.device || now.inode != version_.inode) return "was replaced";
  if (now.size < version_.size) return "became shorter";
  const bool has_grown = now.size > version_.size;
  const bool only_status =
      !has_grown && now.written == version_.written && now.status != version_.status;
  const bool is_allowed =
      only_status || allowed_ == Allowed::writing || (has_grown && allowed_ == Allowed::appending);
  try {
    if (is_allowed && (!sample_ || sample_() == sampled_)) return "";
  } catch (const Error&) {
    // What was read can't be read again.
  }
  return "was written to";
}

}  // namespace flowrun
