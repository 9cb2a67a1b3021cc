#include "runtime/io/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <flowrun/errors.hpp>
#include <thread>

#include "runtime/base/digest.hpp"
#include "runtime/base/text.hpp"
#include "runtime/hostcall/descriptor_path.hpp"
#include "runtime/io/output_folder.hpp"
#include "runtime/io/permissions.hpp"
#include "runtime/io/shared_file.hpp"

namespace flowrun {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStandardOutput = "/proc/self/fd/1";

bool may_write_to_descriptor(const fs::path& path) {
  const int own = own_descriptor(path);
  if (own < 0) return access(path.c_str(), W_OK) == 0;
  const int flags = fcntl(own, F_GETFL);
  errno = EBADF;
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

}  // namespace

std::string hidden_beside(const fs::path& target, std::string_view purpose) {
  constexpr size_t kLongestName = 200;
  const std::string name = target.filename();
  return target.parent_path() /
         fmt::format(".{}.flowrun-{}", name.size() > kLongestName ? digest(name) : name, purpose);
}

// Even an unlink that finds nothing locks the folder, which the runs of a batch share.
void remove_if_present(const std::string& path) {
  struct stat found{};
  if (lstat(path.c_str(), &found) != 0) return;
  if (!S_ISDIR(found.st_mode)) return static_cast<void>(unlink(path.c_str()));
  // Other ranks may still be writing in it, or removing it too.
  constexpr int kAttempts = 8;
  std::error_code error;
  for (int attempt = 0; attempt < kAttempts && (attempt == 0 || error); ++attempt)
    fs::remove_all(path, error);
}

void sync_folder_of(const fs::path& target) {
  const File folder{::open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC), target};
  if (folder) folder.sync();
}

void put_draft_in_place(const fs::path& target, const std::string& name) {
  if (std::error_code absent; fs::is_directory(draft_of(target), absent))
    return put_folder_in_place(target, name);
  if (rename(draft_of(target).c_str(), target.c_str()) != 0)
    throw IoError{failure_text("replace", name, errno)};
}

OutputFile::OutputFile(std::string path, Existing existing)
    : path_{std::move(path)}, existing_{existing} {
  const auto refuse = [&](int error) { throw InputError{failure_text("write", path_, error)}; };
  struct stat found{};
  target_ = path_ == "-" ? kStandardOutput : without_links(path_);
  if (is_descriptor_path(target_)) {
    if (!may_write_to_descriptor(target_)) refuse(errno);
    if (target_ == kStandardOutput) target_ = "-";
    kind_ = Kind::stream;
    return;
  }
  if (stat(path_.c_str(), &found) == 0) {
    if (S_ISDIR(found.st_mode)) refuse(EISDIR);
    if (access(path_.c_str(), W_OK) != 0) refuse(errno);
    if (!S_ISREG(found.st_mode)) {
      const bool seekable = S_ISBLK(found.st_mode) || target_ == "/dev/null";
      kind_ = seekable ? Kind::seekable_device : Kind::stream;
      return;
    }
    replaces_ = true;
  } else if (errno != ENOENT || path_.empty() || path_.ends_with('/')) {
    refuse(errno);
  }
  if (access(target_.parent_path().c_str(), W_OK | X_OK) != 0) refuse(errno);
  if (!replaces_ || existing == Existing::replace) require_replaceable(target_, path_);
}

void OutputFile::open(const Stopping& stopping) {
  stopping_ = stopping;
  file_ = std::make_shared<DiskFile>();
  is_regular() ? open_draft() : open_in_place();
}

void OutputFile::open_draft() {
  const mode_t mode = replaces_ || private_ ? 0600 : 0666;
  File& file = file_->buffered;
  if (!resumed_ && (file = File::unnamed(target_.parent_path(), mode, path_))) return;
  const std::string name = draft_of(target_);
  if (!resumed_) unlink(name.c_str());
  file = {::open(name.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | (resumed_ ? 0 : O_CREAT | O_EXCL),
                 mode),
          path_};
  if (!file) throw IoError{failure_text("write", path_, errno)};
  named_ = true;
  lseek(file.descriptor(), appended_, SEEK_SET);
}

void OutputFile::open_in_place() {
  File& file = file_->buffered;
  if (target_ == "-" || is_descriptor_path(target_)) {
    file = target_ == "-" ? File{continue_descriptor(kStandardOutput), "standard output"}
                          : File{continue_descriptor(target_), path_};
    if (!file) file.fail("write", errno);
    fcntl(file.descriptor(), F_SETPIPE_SZ, 1 << 20);
    return;
  }
  for (;;) {
    const int descriptor = ::open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0 && (errno != ENXIO || !fs::is_fifo(path_))) {
      throw InputError{failure_text("write", path_, errno)};
    }
    file = {descriptor, path_};
    if (file) return;
    if (stopping_ && stopping_()) throw Cancelled{};
    std::this_thread::sleep_for(std::chrono::milliseconds{5});  // until the FIFO has a reader
  }
}

// Of devices, only /dev/null is sure to be the same on every host.
bool OutputFile::share(Ranks& ranks) {
  if (ranks.least(is_regular() ? 1 : 0) == 0) {
    if (ranks.least(target_ == "/dev/null" ? 1 : 0) == 0) return false;
    if (!ranks.is_first()) open({});
    return true;
  }
  if (!ranks.is_first()) {
    file_ = std::make_shared<DiskFile>();
    named_ = true;  // that is for the first to do
  }
  if (share_unnamed(ranks, file_->buffered, path_)) return true;
  name_draft();
  if (!share_at(ranks, file_->buffered, draft_of(target_), path_)) return false;
  if (ranks.is_first() || resumed_) return true;
  unfinished_ = {new bool{true}, [draft = draft_of(target_)](const bool* unfinished) {
                   if (*unfinished) unlink(draft.c_str());
                   delete unfinished;
                 }};
  return true;
}

void OutputFile::reserve(int64_t bytes) {
  if (is_regular()) file_->buffered.reserve(bytes);
}

void OutputFile::bypass_cache() { file_->direct = file_->buffered.direct(O_WRONLY); }

void OutputFile::write_header(std::string_view bytes) {
  const std::string stored = compressor_ ? compressor_->stored(bytes) : std::string{bytes};
  const File& file = file_->buffered;
  file.write_at(0, {reinterpret_cast<const u8*>(stored.data()), stored.size()});
  if (lseek(file.descriptor(), 0, SEEK_CUR) == 0)
    lseek(file.descriptor(), std::ssize(stored), SEEK_SET);
}

void OutputFile::append(ConstBytes bytes) {
  compressor_ ? compressor_->add(bytes, std::bind_front(&OutputFile::write, this)) : write(bytes);
}

void OutputFile::write(ConstBytes bytes) {
  file_->buffered.write(bytes, stopping_);
  write_behind(appended_, std::ssize(bytes));
  appended_ += std::ssize(bytes);
}

void OutputFile::write_at(int64_t offset, ConstBytes bytes) const {
  file_->buffered.write_at(offset, bytes);
  write_behind(offset, std::ssize(bytes));
}

// The disk starts on what is in the page cache, so that little is left for the last sync.
void OutputFile::write_behind(int64_t offset, int64_t bytes) const {
  constexpr int64_t kStride = 4 * MiB;
  if (is_regular() && offset / kStride != (offset + bytes) / kStride)
    sync_file_range(file_->buffered.descriptor(), 0, offset + bytes, SYNC_FILE_RANGE_WRITE);
}

void OutputFile::archive(Archive& archive) {
  archive(appended_);
  if (archive.restoring()) resumed_ = true;
}

void OutputFile::name_draft() {
  if (named_) return;
  const File& file = file_->buffered;
  const std::string name = draft_of(target_);
  remove_if_present(name);
  if (linkat(AT_FDCWD, file.link().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
    file.fail("create", errno);
  named_ = true;
}

void OutputFile::persist() {
  if (!is_regular()) return;
  name_draft();
  file_->buffered.sync();
  if (unfinished_) *unfinished_ = false;
}

struct OutputFile::Published {
  std::shared_ptr<DiskFile> file;
  std::optional<int64_t> valid_bytes{};  // none once all are

  ~Published() {
    if (valid_bytes && ftruncate(file->buffered.descriptor(), *valid_bytes) == 0)
      fsync(file->buffered.descriptor());
  }
};

void OutputFile::publish(int64_t valid_bytes) {
  if (!published_) {
    take_permissions(file_->buffered, target_);
    name_draft();
    put_draft_in_place(target_, path_);
    sync_folder_of(target_);
    published_ = std::make_shared<Published>(file_);
  }
  published_->valid_bytes = valid_bytes;
}

void OutputFile::sync() {
  if (compressor_) compressor_->finish(std::bind_front(&OutputFile::write, this));
  if (!is_regular()) return;
  take_permissions(file_->buffered, target_);
  name_draft();
  file_->buffered.sync();
}

// Returns false if there is none.
bool OutputFile::fill_existing() const {
  const File existing{::open(target_.c_str(), O_WRONLY | O_CLOEXEC), path_};
  if (!existing && errno == ENOENT) return false;
  if (!existing) existing.fail("write", errno);
  const File& draft = file_->buffered;
  const int64_t size = draft.size();
  // A full disk must show before the old text is gone, and the old end must not outlast its start.
  if (size > 0 && fallocate(existing.descriptor(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
      errno != EOPNOTSUPP)
    existing.fail("write", errno);
  if (ftruncate(existing.descriptor(), 0) != 0) existing.fail("write", errno);
  std::vector<u8> piece(std::min(size, MiB));
  for (int64_t at = 0; at < size; at += MiB) {
    const Bytes bytes = std::span{piece}.first(std::min(MiB, size - at));
    draft.read_at(at, bytes);
    existing.write_at(at, bytes);
  }
  existing.sync();
  unlink(draft_of(target_).c_str());
  return true;
}

void OutputFile::commit() {
  if (!is_regular()) return file_.reset();
  if (existing_ == Existing::fill && fill_existing()) return;
  published_ ? published_->valid_bytes.reset() : put_draft_in_place(target_, path_);
}

void write_whole(OutputFile file, std::string_view text) {
  try {
    file.open({});
    file.append(text);
    file.sync();
    file.commit();
    if (file.is_regular()) sync_folder_of(file.target());
  } catch (...) {
    if (file.is_regular()) unlink(draft_of(file.target()).c_str());
    throw;
  }
}

}  // namespace flowrun
