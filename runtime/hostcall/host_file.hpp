#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/hostcall/monitor.hpp"

namespace flowrun::hostcall {

/// A count, a position or a flag; or a negated errno value.
using Result = long long;

/// A stream that kernels have open. It stands in for the C library's FILE, whose calls can't be
/// interrupted when a pipe stalls. Thread-safe; each call is atomic.
class HostFile {
 public:
  HostFile(int descriptor, bool owned, std::string name, Monitor& monitor);
  HostFile(const HostFile&) = delete;
  HostFile& operator=(const HostFile&) = delete;
  ~HostFile();

  /// Fills `to`, stopping early only at the end of the file or, for a `line`, after a newline.
  Result read(std::span<char> to, bool line);
  Result write(std::string_view bytes);
  Result read_at(std::span<char> to, long long offset);
  Result write_at(std::string_view bytes, long long offset);

  /// Moves the position past `bytes` and returns the old one; -ESPIPE if that can't be done.
  Result reserve(long long bytes, bool reading);
  Result seek(long long offset, int whence);
  Result tell();

  /// Reports what closing would, such as a full disk on NFS. The descriptor itself stays open
  /// until destruction, because a racing call must not reach another file through it.
  Result check_close();

  [[nodiscard]] bool at_end() const { return at_end_; }
  [[nodiscard]] int error() const { return error_; }
  void clear_error();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool writable() const { return writable_; }

 private:
  std::unique_lock<std::mutex> lock();
  Result failed(int code);
  int wait_until_ready(short event);
  Result read_some(std::span<char> to);
  void drop_read_ahead();

  int descriptor_;
  bool owned_;
  std::string name_;
  Monitor& monitor_;
  bool readable_ = false;
  bool writable_ = false;
  bool appends_ = false;
  bool may_stall_ = false;  // a pipe, socket or terminal

  std::atomic<bool> at_end_ = false;
  std::atomic<int> error_ = 0;

  std::mutex mutex_;  // guards the position and all below
  std::vector<char> buffer_;
  std::string_view read_ahead_;
  int write_error_ = 0;  // sticky, so that output never resumes after a gap
};

}  // namespace flowrun::hostcall
