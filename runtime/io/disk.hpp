#pragma once

#include <memory>

#include "runtime/base/workers.hpp"
#include "runtime/io/file.hpp"

struct io_uring;

namespace flowrun {

// A file opened twice. Whole pages bypass the page cache, and ragged ends go through it.
struct DiskFile {
  File buffered;
  File direct{};  // may be closed
};

// Closes an unnamed file. Freeing a large one's blocks can take a tenth of the time that writing
// them did, so where there is room to spare, the kernel does that in the background.
void dispose_of(std::shared_ptr<DiskFile> file);

// One Done made of many: it is called, with the first error, when the last copy is gone.
class DoneGroup {
 public:
  explicit DoneGroup(Done done) : done_{std::move(done)} {}
  ~DoneGroup() { done_(error_); }

  void fail(std::exception_ptr error) {
    std::call_once(failed_, [&] { error_ = std::move(error); });
  }

  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (...) {
      fail(std::current_exception());
    }
  }

 private:
  Done done_;
  std::exception_ptr error_;
  std::once_flag failed_;
};

// Reads and writes that finish later, on io_uring or, where that is refused, on threads.
// Every transfer must have finished before it is destroyed.
class Disk {
 public:
  enum class Direction : std::uint8_t { read, write };

  explicit Disk(bool use_io_uring);
  ~Disk();

  void transfer(Direction direction, const std::shared_ptr<const DiskFile>& file, int64_t offset,
                Bytes bytes, const std::shared_ptr<DoneGroup>& group);

 private:
  struct Request {
    Direction direction;
    std::shared_ptr<const DiskFile> file;
    bool is_direct;
    int64_t offset;
    Bytes bytes;
    std::shared_ptr<DoneGroup> group;

    const File& through() const { return is_direct ? file->direct : file->buffered; }
    // Takes the system's answer, a count or minus an error, and returns whether to ask again.
    bool advance(int64_t result);
  };

  void read_skewed(const std::shared_ptr<const DiskFile>& file, int64_t offset, Bytes to,
                   const std::shared_ptr<DoneGroup>& group);
  void submit(Request request);
  void enqueue(Request* request);
  void reap();

  std::mutex mutex_;
  std::unique_ptr<io_uring> ring_;
  std::unique_ptr<BlockingWorkers> workers_;
};

}  // namespace flowrun
