#pragma once

#include <sys/stat.h>

#include <string>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// Linux moves at most about 2 GiB in one call, and io_uring's lengths have 32 bits.
inline constexpr int64_t kLargestTransfer = int64_t{1} << 30;

// "can't <action> '<name>': <the system's reason>"
std::string failure_text(const char* action, const std::string& name, int error);

// An open file whose reads and writes are whole or throw IoError.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_{descriptor}, name_{std::move(name)} {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  // Throws InputError, since it is the user who names files.
  static File open(const std::string& path, int flags);
  // A file with no name, which vanishes however the process ends. Closed if unsupported.
  static File unnamed(const std::string& folder, mode_t mode, std::string name);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  std::string link() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  struct stat status() const;
  int64_t size() const;  // of a block device too

  // A second descriptor that bypasses the page cache, or a closed one if that is refused.
  File direct(int flags) const;

  void read_at(int64_t offset, Bytes to) const;
  void write_at(int64_t offset, ConstBytes from) const;
  // Claims the space now, where the file system can.
  void reserve(int64_t bytes) const;
  void sync() const;

  // For pipes. Both throw Cancelled if they are still waiting when the job stops.
  size_t read_some(Bytes to, const Stopping& stopping) const;
  void write(ConstBytes from, const Stopping& stopping) const;

  [[noreturn]] void fail(const char* action, int error) const;

 private:
  void await(short events, const Stopping& stopping) const;

  int descriptor_ = -1;
  std::string name_;
};

}  // namespace flowrun
