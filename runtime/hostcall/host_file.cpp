#include "runtime/hostcall/host_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

namespace flowrun::hostcall {
namespace {

constexpr std::size_t kBufferBytes = 16 << 10;

/// As much as a ready pipe takes at once without blocking, and in whole lines if possible so that
/// another writer's text can't land inside one.
std::string_view pipe_portion(std::string_view bytes) {
  if (bytes.size() <= PIPE_BUF) return bytes;
  const std::size_t newline = bytes.rfind('\n', PIPE_BUF - 1);
  return bytes.substr(0, newline == std::string_view::npos ? PIPE_BUF : newline + 1);
}

}  // namespace

HostFile::HostFile(int descriptor, bool owned, std::string name, Monitor& monitor)
    : descriptor_{descriptor}, owned_{owned}, name_{std::move(name)}, monitor_{monitor} {
  const int flags = fcntl(descriptor_, F_GETFL);
  struct stat status{};
  if (flags < 0 || fstat(descriptor_, &status) != 0) return;
  readable_ = owned_ && (flags & O_ACCMODE) != O_WRONLY;
  writable_ = (flags & O_ACCMODE) != O_RDONLY;
  appends_ = (flags & O_APPEND) != 0;
  may_stall_ = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(descriptor_) != 0;
}

HostFile::~HostFile() {
  if (owned_) close(descriptor_);
}

std::unique_lock<std::mutex> HostFile::lock() {
  std::unique_lock held{mutex_, std::try_to_lock};
  if (!held) {
    if (may_stall_) monitor_.call_for_help();
    held.lock();
  }
  return held;
}

Result HostFile::failed(int code) {
  error_ = code;
  return -code;
}

int HostFile::wait_until_ready(short event) {
  constexpr int kRecheckMilliseconds = 20;
  pollfd entry{descriptor_, event, 0};
  for (int timeout = 0; poll(&entry, 1, timeout) <= 0; timeout = kRecheckMilliseconds) {
    if (monitor_.out_of_patience()) return ECANCELED;
    monitor_.call_for_help();
  }
  return 0;
}

Result HostFile::read_some(std::span<char> to) {
  for (bool wait = may_stall_;; wait = true) {
    if (const int code = wait ? wait_until_ready(POLLIN) : 0) return failed(code);
    const ssize_t got = ::read(descriptor_, to.data(), to.size());
    if (got == 0) at_end_ = true;
    if (got >= 0) return got;
    if (errno != EINTR && errno != EAGAIN) return failed(errno);
  }
}

void HostFile::drop_read_ahead() {
  if (read_ahead_.empty()) return;
  if (lseek(descriptor_, -std::ssize(read_ahead_), SEEK_CUR) >= 0) read_ahead_ = {};
}

Result HostFile::read(std::span<char> to, bool line) {
  if (!readable_) return failed(EBADF);
  const auto held = lock();
  std::size_t done = 0;
  while (done < to.size() && !(line && done > 0 && to[done - 1] == '\n')) {
    const auto rest = to.subspan(done);
    if (read_ahead_.empty()) {
      const bool direct = !line && rest.size() >= kBufferBytes;
      if (!direct) buffer_.resize(kBufferBytes);
      const Result got = read_some(direct ? rest : std::span{buffer_});
      if (got < 0 && done == 0) return got;
      if (got <= 0) break;
      if (direct) {
        done += static_cast<std::size_t>(got);
        continue;
      }
      read_ahead_ = {buffer_.data(), static_cast<std::size_t>(got)};
    }
    std::string_view taken = read_ahead_.substr(0, rest.size());
    if (line) taken = taken.substr(0, std::min(taken.find('\n'), taken.size()) + 1);
    done += taken.copy(rest.data(), taken.size());
    read_ahead_.remove_prefix(taken.size());
  }
  return static_cast<Result>(done);
}

Result HostFile::write(std::string_view bytes) {
  if (!writable_) return failed(EBADF);
  const auto held = lock();
  drop_read_ahead();
  for (std::string_view rest = bytes; !rest.empty() && write_error_ == 0;) {
    if (may_stall_) write_error_ = wait_until_ready(POLLOUT);
    if (write_error_ != 0) break;
    const std::string_view portion = may_stall_ ? pipe_portion(rest) : rest;
    const ssize_t written = ::write(descriptor_, portion.data(), portion.size());
    if (written >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR && errno != EAGAIN) {
      write_error_ = errno;
    }
  }
  return write_error_ != 0 ? failed(write_error_) : std::ssize(bytes);
}

Result HostFile::read_at(std::span<char> to, long long offset) {
  if (!readable_) return failed(EBADF);
  Result done = 0;
  while (done < std::ssize(to)) {
    const auto rest = to.subspan(static_cast<std::size_t>(done));
    const ssize_t got = pread(descriptor_, rest.data(), rest.size(), offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return failed(errno);
    done += std::max<ssize_t>(got, 0);
  }
  return done;
}

Result HostFile::write_at(std::string_view bytes, long long offset) {
  if (!writable_) return failed(EBADF);
  Result done = 0;
  while (done < std::ssize(bytes)) {
    const auto rest = bytes.substr(static_cast<std::size_t>(done));
    const ssize_t written = pwrite(descriptor_, rest.data(), rest.size(), offset + done);
    if (written < 0 && errno != EINTR) return failed(errno);
    done += std::max<ssize_t>(written, 0);
  }
  return done;
}

Result HostFile::reserve(long long bytes, bool reading) {
  if (!(reading ? readable_ : writable_)) return failed(EBADF);
  const auto held = lock();
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) return failed(errno);
  // Files under /proc have content but no size.
  if (!S_ISREG(status.st_mode) || (reading ? status.st_size == 0 : appends_)) return -ESPIPE;
  drop_read_ahead();
  const off_t start = lseek(descriptor_, 0, SEEK_CUR);
  if (reading && bytes > status.st_size - start) {
    bytes = std::max<off_t>(status.st_size - start, 0);
    at_end_ = true;
  }
  return lseek(descriptor_, bytes, SEEK_CUR) < 0 ? failed(errno) : start;
}

Result HostFile::seek(long long offset, int whence) {
  if (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END) return -EINVAL;
  const auto held = lock();
  drop_read_ahead();
  if (lseek(descriptor_, offset, whence) < 0) return -errno;
  at_end_ = false;
  return 0;
}

Result HostFile::tell() {
  const auto held = lock();
  const off_t position = lseek(descriptor_, 0, SEEK_CUR);
  return position < 0 ? -errno : position - std::ssize(read_ahead_);
}

Result HostFile::check_close() {
  if (!owned_ || !writable_) return 0;
  const int copy = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  return copy >= 0 && close(copy) != 0 && errno != EINTR ? failed(errno) : 0;
}

void HostFile::clear_error() {
  at_end_ = false;
  error_ = 0;
}

}  // namespace flowrun::hostcall
