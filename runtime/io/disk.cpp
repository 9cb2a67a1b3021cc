#include "runtime/io/disk.hpp"

#include <liburing.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>
#include <flowrun/errors.hpp>
#include <utility>

#include "runtime/base/text.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/io/io_mode.hpp"

namespace flowrun {

// A ring is torn down by a kernel thread, which then drops the last reference to its files.
void dispose_of(std::shared_ptr<DiskFile> file) {
  struct statvfs room{};
  if (!file || fstatvfs(file->buffered.descriptor(), &room) != 0) return;
  const int64_t bytes = file->buffered.size();
  io_uring ring{};
  if (bytes < kLargeFile || std::cmp_less(room.f_bavail * room.f_frsize, 3 * bytes) ||
      io_uring_queue_init(1, &ring, 0) != 0)
    return;
  const int descriptor = file->buffered.descriptor();
  io_uring_register_files(&ring, &descriptor, 1);
  file.reset();
  io_uring_queue_exit(&ring);
}

Disk::Disk(bool use_io_uring) : ring_{std::make_unique<io_uring>()} {
  constexpr unsigned kEntries = 256;
  constexpr int kThreads = 16;
  io_uring_params offered{};
  if (!use_io_uring || io_uring_queue_init_params(kEntries, ring_.get(), &offered) != 0) {
    ring_.reset();
  } else if ((offered.features & IORING_FEAT_FAST_POLL) == 0) {
    io_uring_queue_exit(ring_.get());  // before Linux 5.7, it lacks plain reads or drops results
    ring_.reset();
  }
  workers_ = std::make_unique<BlockingWorkers>(ring_ ? 1 : kThreads);
  if (ring_) workers_->post([this] { reap(); });
}

Disk::~Disk() {
  if (!ring_) return;
  enqueue(nullptr);
  workers_.reset();
  io_uring_queue_exit(ring_.get());
}

void Disk::transfer(Direction direction, const std::shared_ptr<const DiskFile>& file,
                    int64_t offset, Bytes bytes, const std::shared_ptr<DoneGroup>& group) {
  const auto submit_range = [&](bool is_direct, int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; at += kLargestTransfer) {
      const Bytes part = bytes.subspan(at - offset, std::min(kLargestTransfer, end - at));
      submit({direction, file, is_direct, at, part, group});
    }
  };
  const int64_t end = offset + std::ssize(bytes);
  Range pages{round_up(offset, kPageBytes), round_down(end, kPageBytes)};
  const bool aligned = (reinterpret_cast<int64_t>(bytes.data()) - offset) % kPageBytes == 0;
  if (file->direct && !aligned && direction == Direction::read && pages.size() >= 64 * KiB)
    return read_skewed(file, offset, bytes, group);
  if (!file->direct || !aligned || pages.empty()) pages = {end, end};
  submit_range(true, pages.begin, pages.end);
  submit_range(false, offset, pages.begin);
  submit_range(false, pages.end, end);
}

// Whole pages land a little too high, where the buffer is aligned, and are then moved down. Until
// then the end waits aside.
void Disk::read_skewed(const std::shared_ptr<const DiskFile>& file, int64_t offset, Bytes to,
                       const std::shared_ptr<DoneGroup>& group) {
  const int64_t head = round_up(offset, kPageBytes) - offset;
  const auto address = reinterpret_cast<int64_t>(to.data() + head);
  const int64_t skew = round_up(address, kPageBytes) - address;
  const Bytes pages = to.subspan(head, round_down(std::ssize(to) - head - skew, kPageBytes));
  const auto tail = std::make_shared<std::vector<u8>>(to.size() - head - pages.size());
  const auto parts = std::make_shared<DoneGroup>([=](const std::exception_ptr& error) {
    if (error) return group->fail(error);
    std::memmove(pages.data(), pages.data() + skew, pages.size());
    std::ranges::copy(*tail, pages.end());
  });
  transfer(Direction::read, file, offset + head, {pages.data() + skew, pages.size()}, parts);
  transfer(Direction::read, file, offset, to.first(head), parts);
  transfer(Direction::read, file, offset + head + std::ssize(pages), *tail, parts);
}

// A file system may let a file be opened for direct transfers, and then refuse them.
bool Disk::Request::advance(int64_t result) {
  if (result == -EINTR || result == -EAGAIN) return true;
  if ((result == -EINVAL || result == -EFAULT) && std::exchange(is_direct, false)) return true;
  if (result <= 0) {
    const char* action = direction == Direction::read ? "read" : "write";
    group->fail(std::make_exception_ptr(
        IoError{failure_text(action, through().name(), static_cast<int>(-result))}));
    return false;
  }
  offset += result;
  bytes = bytes.subspan(result);
  return !bytes.empty();
}

void Disk::submit(Request request) {
  if (ring_) return enqueue(new Request{std::move(request)});
  workers_->post([posted = std::move(request)]() mutable {
    Request own = std::move(posted);
    for (bool again = true; again;) {
      const int descriptor = own.through().descriptor();
      const ssize_t count =
          own.direction == Direction::read
              ? pread(descriptor, own.bytes.data(), own.bytes.size(), own.offset)
              : pwrite(descriptor, own.bytes.data(), own.bytes.size(), own.offset);
      again = own.advance(count < 0 ? -errno : count);
    }
  });
}

// Takes ownership of the request. None tells the reaper to stop.
void Disk::enqueue(Request* request) {
  const std::scoped_lock lock{mutex_};
  io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
  if (request == nullptr) {
    io_uring_prep_nop(entry);
  } else {
    io_uring_prep_rw(request->direction == Direction::read ? IORING_OP_READ : IORING_OP_WRITE,
                     entry, request->through().descriptor(), request->bytes.data(),
                     request->bytes.size(), request->offset);
  }
  io_uring_sqe_set_data(entry, request);
  // The kernel refuses only while it is short of memory or the reaper is behind.
  while (io_uring_submit(ring_.get()) < 0) std::this_thread::yield();
}

void Disk::reap() {
  for (;;) {
    io_uring_cqe* completion = nullptr;
    if (io_uring_wait_cqe(ring_.get(), &completion) != 0) continue;
    std::unique_ptr<Request> request{static_cast<Request*>(io_uring_cqe_get_data(completion))};
    const int result = completion->res;
    io_uring_cqe_seen(ring_.get(), completion);
    if (!request) return;
    if (request->advance(result)) enqueue(request.release());
  }
}

}  // namespace flowrun
