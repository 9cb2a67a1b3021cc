#include "runtime/hostcall/file_table.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "runtime/hostcall/descriptor_path.hpp"

namespace flowrun::hostcall {
namespace {

/// The flags for open(2) that an fopen mode stands for.
std::optional<int> flags_of(std::string_view mode) {
  if (mode.empty() || mode.find_first_not_of("+btxe", 1) != std::string_view::npos) return {};
  const bool both = mode.find('+') != std::string_view::npos;
  if (mode[0] == 'r') return both ? O_RDWR : O_RDONLY;
  if (mode[0] != 'w' && mode[0] != 'a') return {};
  const bool exclusive = mode.find('x') != std::string_view::npos;
  return (both ? O_RDWR : O_WRONLY) | O_CREAT | (mode[0] == 'w' ? O_TRUNC : O_APPEND) |
         (exclusive ? O_EXCL : 0);
}

std::filesystem::path working_directory() {
  std::error_code ignored;  // it may have been removed, and then only absolute paths work
  return std::filesystem::current_path(ignored);
}

int open_path(const std::filesystem::path& path, int flags) {
  if ((flags & O_CREAT) != 0) {
    if (const auto target = without_links(path); is_descriptor_path(target))
      return continue_descriptor(target);
  }
  // Without O_NONBLOCK, opening a FIFO would wait for its other end beyond the reach of an abort.
  return open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
}

}  // namespace

FileTable::FileTable(const Options& options, Monitor& monitor)
    : monitor_{monitor},
      directory_{working_directory()},
      allowed_{options.files},
      allow_any_{options.allow_any_file} {
  open_[kOutputStream] =
      std::make_shared<HostFile>(options.output, false, "the kernels' standard output", monitor);
  open_[kErrorStream] = std::make_shared<HostFile>(options.error_output, false,
                                                   "the kernels' standard error", monitor);
}

std::filesystem::path FileTable::absolute(const std::filesystem::path& path) const {
  return (directory_ / path).lexically_normal();
}

// The result is the list's own spelling, so no link or ".." in a kernel's name is ever followed.
std::optional<std::filesystem::path> FileTable::allowed_path(std::string_view name,
                                                             int flags) const {
  const auto wanted = absolute(name);
  const auto listed = [&](Access access) -> const AllowedFile* {
    for (const AllowedFile& file : allowed_) {
      if (file.access == access && (file.alias == name || absolute(file.path) == wanted)) {
        return &file;
      }
    }
    return nullptr;
  };
  const int access = flags & O_ACCMODE;
  const AllowedFile* file = listed(access == O_RDONLY ? Access::kRead : Access::kWrite);
  if (file != nullptr && access == O_RDWR) {
    const AllowedFile* readable = listed(Access::kRead);
    if (readable == nullptr || absolute(readable->path) != absolute(file->path)) file = nullptr;
  }
  if (file != nullptr) return directory_ / file->path;
  if (allow_any_) return directory_ / name;
  return {};
}

Result FileTable::open(std::string_view path, std::string_view mode) {
  const auto flags = flags_of(mode);
  if (!flags || path.find('\0') != std::string_view::npos) return -EINVAL;
  if (path.empty()) return -ENOENT;
  const auto allowed = allowed_path(path, *flags);
  if (!allowed) return -EACCES;

  const int descriptor = open_path(*allowed, *flags);
  if (descriptor < 0) return -errno;
  if ((*flags & O_APPEND) != 0 && (*flags & O_ACCMODE) == O_WRONLY) lseek(descriptor, 0, SEEK_END);
  auto file = std::make_shared<HostFile>(descriptor, true, std::string{path}, monitor_);

  const std::lock_guard held{mutex_};
  if (next_stream_ > kLastStream) return -EMFILE;
  const Word stream = next_stream_ + (file->writable() ? 1 : 0);
  next_stream_ += 2;
  open_[stream] = std::move(file);
  return static_cast<Result>(stream);
}

std::shared_ptr<HostFile> FileTable::find(Word stream) const {
  const std::lock_guard held{mutex_};
  const auto entry = open_.find(stream);
  return entry == open_.end() ? nullptr : entry->second;
}

void FileTable::remove(Word stream) {
  const std::lock_guard held{mutex_};
  if (stream >= kFirstFileStream) open_.erase(stream);
}

void FileTable::close_all() {
  decltype(open_) files;
  {
    const std::lock_guard held{mutex_};
    files.swap(open_);
  }
  for (const auto& [stream, file] : files) report(*file, file->check_close());
}

void FileTable::write_queued(Word stream, std::string_view text) {
  const auto file = find(stream);
  if (!file) {
    monitor_.fail({Error::Cause::kMisuse, "a kernel wrote to a file that is not open", EBADF});
    return;
  }
  report(*file, file->write(text));
}

void FileTable::report(const HostFile& file, Result result) {
  if (result >= 0 || result == -ECANCELED) return;
  const int code = static_cast<int>(-result);
  const std::string reason = std::generic_category().message(code);
  monitor_.fail({Error::Cause::kIo, "cannot write to " + file.name() + ": " + reason, code});
}

}  // namespace flowrun::hostcall
