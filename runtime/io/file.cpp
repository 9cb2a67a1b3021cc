#include "runtime/io/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <flowrun/errors.hpp>
#include <system_error>

#include "runtime/device/host_memory.hpp"

namespace flowrun {
namespace {

// A closed pipe gives EPIPE and no signal, whatever the host program does about SIGPIPE.
ssize_t write_quietly(int descriptor, ConstBytes from) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t count = write(descriptor, from.data(), from.size());
  const int error = errno;
  const timespec no_wait{};
  if (count < std::ssize(from)) sigtimedwait(&broken_pipe, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return count;
}

}  // namespace

std::string failure_text(const char* action, const std::string& name, int error) {
  const std::string reason =
      error == 0 ? "it became shorter during the job" : std::generic_category().message(error);
  return fmt::format("can't {} '{}': {}", action, name, reason);
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const std::string& path, int flags) {
  File file{::open(path.c_str(), flags | O_CLOEXEC), path};
  if (!file) throw InputError{failure_text("open", path, errno)};
  if (S_ISDIR(file.status().st_mode)) throw InputError{failure_text("open", path, EISDIR)};
  return file;
}

File File::unnamed(const std::string& folder, mode_t mode, std::string name) {
  return {::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode), std::move(name)};
}

struct stat File::status() const {
  struct stat result{};
  if (fstat(descriptor_, &result) != 0) fail("examine", errno);
  return result;
}

int64_t File::size() const { return lseek(descriptor_, 0, SEEK_END); }

// Transfers are aligned to pages, and some file systems need more.
File File::direct(int flags) const {
#ifdef STATX_DIOALIGN
  struct statx needs{};
  if (statx(descriptor_, "", AT_EMPTY_PATH, STATX_DIOALIGN, &needs) == 0 &&
      (needs.stx_mask & STATX_DIOALIGN) != 0 &&
      (needs.stx_dio_offset_align == 0 ||
       std::max(needs.stx_dio_offset_align, needs.stx_dio_mem_align) > kPageBytes))
    return {};
#endif
  return {::open(link().c_str(), flags | O_DIRECT | O_CLOEXEC), name_};
}

void File::fail(const char* action, int error) const {
  throw IoError{failure_text(action, name_, error)};
}

void File::read_at(int64_t offset, Bytes to) const {
  while (!to.empty()) {
    const ssize_t count = pread(descriptor_, to.data(), to.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail("read", count == 0 ? 0 : errno);
    to = to.subspan(count);
    offset += count;
  }
}

void File::write_at(int64_t offset, ConstBytes from) const {
  while (!from.empty()) {
    const ssize_t count = pwrite(descriptor_, from.data(), from.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("write", errno);
    from = from.subspan(count);
    offset += count;
  }
}

void File::reserve(int64_t bytes) const {
  if (fallocate(descriptor_, 0, 0, bytes) == 0) return;
  if (errno == ENOSPC || errno == EFBIG || errno == EDQUOT) fail("write", errno);
}

void File::sync() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail("write", errno);
}

void File::await(short events, const Stopping& stopping) const {
  constexpr int kMilliseconds = 20;
  pollfd request{descriptor_, events, 0};
  while (poll(&request, 1, kMilliseconds) <= 0) {
    if (stopping && stopping()) throw Cancelled{};
  }
}

size_t File::read_some(Bytes to, const Stopping& stopping) const {
  for (;;) {
    await(POLLIN, stopping);
    const ssize_t count = read(descriptor_, to.data(), to.size());
    if (count >= 0) return count;
    if (errno != EINTR && errno != EAGAIN) fail("read", errno);
  }
}

void File::write(ConstBytes from, const Stopping& stopping) const {
  while (!from.empty()) {
    await(POLLOUT, stopping);
    const ssize_t count = write_quietly(descriptor_, from);
    if (count < 0 && errno != EINTR && errno != EAGAIN) fail("write", errno);
    from = from.subspan(std::max<ssize_t>(count, 0));
  }
}

}  // namespace flowrun
