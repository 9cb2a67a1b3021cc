// The host's side of <flowrun/stdio.cuh>: a polling service for printf and file I/O from kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <flowrun/hostcall/protocol.hpp>

namespace flowrun::hostcall {

/// The extern "C" variable, of type Link, that every module including <flowrun/stdio.cuh> has.
inline constexpr const char* kLinkSymbol = "flowrun_stdio";

class Error : public std::runtime_error {
 public:
  enum class Cause : std::uint8_t {
    kIo,         // output could not be written
    kAssertion,  // an assertion failed in a kernel
    kMisuse,     // a bad format, a closed stream, a damaged record
    kSystem,     // the service itself lacked something, such as memory
  };

  Error(Cause cause, const std::string& message, int code = 0)
      : std::runtime_error{message}, cause_{cause}, code_{code} {}

  [[nodiscard]] Cause cause() const { return cause_; }
  /// An errno value, or 0.
  [[nodiscard]] int code() const { return code_; }

 private:
  Cause cause_;
  int code_;
};

enum class Access : std::uint8_t { kRead, kWrite };

/// Modes with '+' need the file to be listed twice, once for each access.
struct AllowedFile {
  std::filesystem::path path;
  Access access = Access::kRead;
  /// Another name by which kernels may open it.
  std::string alias{};
};

/// The size of one device's channel. The counts are powers of two.
struct ChannelSize {
  std::size_t ring_bytes = std::size_t{4} << 20;     // queued output; at least 64 KiB
  std::size_t mailboxes = 64;                        // calls in progress; at most 256
  std::size_t piece_bytes = std::size_t{256} << 10;  // data per round trip; at least 4 KiB

  /// Host memory that the channel takes, pinned for a GPU.
  [[nodiscard]] std::size_t mapped_bytes() const;
  /// Device memory that it takes.
  [[nodiscard]] static constexpr std::size_t device_bytes() { return sizeof(DeviceState); }
};

struct Options {
  /// The only files that kernels may open, unless `allow_any_file` is set.
  std::vector<AllowedFile> files{};
  bool allow_any_file = false;

  /// Descriptors behind the kernels' stdout and stderr. They stay the caller's to close.
  int output = 1;
  int error_output = 2;

  /// Told of the first error, on a service thread, just before the abort flag goes up. It must not
  /// throw, wait for a kernel, or call flush() or finish().
  std::function<void(const Error&)> on_error{};

  /// The most service threads at work under load; 0 picks by the number of cores.
  unsigned max_threads = 0;

  ChannelSize channel{};
};

/// Zeroed memory for one channel, aligned to 128 bytes.
struct ChannelMemory {
  std::shared_ptr<void> mapped;  // ChannelSize::mapped_bytes(), as the host sees it
  void* mapped_on_device;        // the same, as the device sees it
  std::shared_ptr<void> device;  // ChannelSize::device_bytes(), on the device
};

/// Serves any number of kernels and modules, on several devices, with one table of open files.
/// It has no threads until a device is attached, and never calls CUDA. Kernels that use it must
/// end before it is finished or destroyed; abort() makes sure that they aren't waiting on it.
class Service {
 public:
  /// Throws std::invalid_argument for a channel size out of range.
  explicit Service(Options options = {});
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  /// Like finish(), but leaves errors to `on_error`.
  ~Service();

  /// Opens a channel to one device. Store the link in each module that runs there.
  Link attach(ChannelMemory memory);
  /// The same for kernels that run on CPU threads.
  Link attach_cpu();

  /// Waits until the output of the kernels that have ended is written. Call it between kernels.
  void flush();

  /// Writes what is left, even after a trap, closes the files and ends the threads. Throws the
  /// first Error, if there was one.
  void finish();

  /// Makes waiting and later device calls fail with ECANCELED. Safe in a signal handler.
  void abort() noexcept;
  [[nodiscard]] bool aborted() const noexcept;

  [[nodiscard]] const ChannelSize& channel_size() const;
  /// Threads started so far. All but one sleep when there is no load.
  [[nodiscard]] unsigned threads() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace flowrun::hostcall
