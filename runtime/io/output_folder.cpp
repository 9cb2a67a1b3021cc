#include "runtime/io/output_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "runtime/base/text.hpp"
#include "runtime/hostcall/descriptor_path.hpp"
#include "runtime/io/output_file.hpp"
#include "runtime/io/permissions.hpp"
#include "runtime/io/shared_file.hpp"

namespace flowrun {

namespace fs = std::filesystem;

fs::path place_of(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  std::error_code absent;
  return fs::is_directory(path, absent) ? fs::canonical(path, absent) : without_links(path);
}

OutputFolder::OutputFolder(std::string path) : path_{std::move(path)}, target_{place_of(path_)} {
  const auto refuse = [&](int error) { throw InputError{failure_text("write", path_, error)}; };
  if (path_ == "-") throw InputError{"this format is a folder, so it can't go to standard output"};
  struct stat parent{};
  if (stat(target_.parent_path().c_str(), &parent) != 0 ||
      access(target_.parent_path().c_str(), W_OK | X_OK) != 0)
    refuse(errno);
  require_replaceable(target_, path_);
  struct stat found{};
  if (stat(target_.c_str(), &found) != 0) {
    if (errno != ENOENT || path_.empty()) refuse(errno);
    return;
  }
  if (!S_ISDIR(found.st_mode)) refuse(ENOTDIR);
  if (access(target_.c_str(), R_OK | W_OK | X_OK) != 0) refuse(errno);
}

OutputFolder::~OutputFolder() {
  if (removes_draft_) remove_if_present(draft_of(target_));
}

std::string OutputFolder::replaces() const {
  std::error_code absent;
  return fs::exists(target_, absent) ? path_ : "";
}

void OutputFolder::open_draft() {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  draft_ = {::open(draft_of(target_).c_str(), kFlags), path_};
  if (!draft_) throw IoError{failure_text("write", path_, errno)};
}

// The permissions come first, so that the files inherit what the old folder would have given them.
void OutputFolder::open() {
  if (resumed_) return open_draft();
  const std::string draft = draft_of(target_);
  remove_if_present(draft);
  if (mkdir(draft.c_str(), replaces().empty() ? 0777 : 0700) != 0)
    throw IoError{failure_text("write", path_, errno)};
  open_draft();
  take_permissions(draft_, target_);
}

bool OutputFolder::share(Ranks& ranks, const std::string& key) {
  File mark = ranks.is_first() ? open_file(key, O_CREAT) : File{};
  if (!share_at(ranks, mark, draft_of(target_) + "/" + key, path_)) return false;
  if (!ranks.is_first()) open_draft();
  removes_draft_ = !ranks.is_first() && !resumed_;
  return true;
}

File OutputFolder::open_file(const std::string& key, int flags) const {
  const auto attempt = [&] {
    return openat(draft_.descriptor(), key.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC | flags,
                  0666);
  };
  int descriptor = attempt();
  if (descriptor < 0 && errno == ENOENT) {
    for (size_t end = key.find('/'); end != std::string::npos; end = key.find('/', end + 1)) {
      if (mkdirat(draft_.descriptor(), key.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST)
        draft_.fail("write", errno);
    }
    descriptor = attempt();
  }
  const int error = errno;
  File file{descriptor, fs::path{path_} / key};
  if (!file) file.fail("write", error);
  return file;
}

// The disk starts on large pieces at once, so that little is left for the last sync.
void OutputFolder::write(const std::string& key, int64_t offset, ConstBytes bytes) const {
  constexpr int64_t kStride = 4 * MiB;
  const File file = open_file(key, offset == 0 ? O_CREAT | O_TRUNC : 0);
  file.write_at(offset, bytes);
  const int64_t end = offset + std::ssize(bytes);
  if (offset == 0 ? end >= 64 * KiB : offset / kStride != end / kStride)
    sync_file_range(file.descriptor(), 0, end, SYNC_FILE_RANGE_WRITE);
}

bool OutputFolder::has(const std::string& key) const {
  return faccessat(draft_.descriptor(), key.c_str(), F_OK, 0) == 0;
}

// One call for the file system, since a sync for each file would flush the disk's cache as often.
void OutputFolder::persist() {
  if (syncfs(draft_.descriptor()) != 0) draft_.fail("write", errno);
  removes_draft_ = false;
}

void OutputFolder::commit() const { put_folder_in_place(target_, path_); }

// A file system that can't exchange two names has neither folder under the name for a moment.
void put_folder_in_place(const fs::path& target, const std::string& name) {
  const auto fail = [&](int error) { throw IoError{failure_text("replace", name, error)}; };
  const std::string draft = draft_of(target);
  const std::string aside = hidden_beside(target, "replaced");
  remove_if_present(aside);
  if (rename(draft.c_str(), target.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail(errno);
  if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
    if (errno != EINVAL && errno != ENOSYS) fail(errno);
    if (rename(target.c_str(), aside.c_str()) != 0) fail(errno);
    if (rename(draft.c_str(), target.c_str()) != 0) {
      const int error = errno;
      rename(aside.c_str(), target.c_str());
      fail(error);
    }
  }
  sync_folder_of(target);  // or a crash could bring the old one back without its files
  remove_if_present(draft);
  remove_if_present(aside);
}

}  // namespace flowrun
