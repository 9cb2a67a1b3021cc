#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <flowrun/hostcall.hpp>

#include "runtime/hostcall/host_file.hpp"
#include "runtime/hostcall/monitor.hpp"

namespace flowrun::hostcall {

/// The streams that kernels have open, and the rule for what they may open. Numbers are never
/// reused, so a stale FILE* can't reach another file. Thread-safe.
class FileTable {
 public:
  FileTable(const Options& options, Monitor& monitor);

  /// Returns the new stream's number.
  Result open(std::string_view path, std::string_view mode);
  /// Null if the stream isn't open.
  std::shared_ptr<HostFile> find(Word stream) const;
  /// The standard streams stay open.
  void remove(Word stream);
  /// Closes what the kernels left open.
  void close_all();

  /// Writes output for which no device thread is waiting, so a failure goes to the monitor.
  void write_queued(Word stream, std::string_view text);
  /// Passes a write's result to the monitor if it means that output was lost.
  void report(const HostFile& file, Result result);

 private:
  std::filesystem::path absolute(const std::filesystem::path& path) const;
  std::optional<std::filesystem::path> allowed_path(std::string_view name, int flags) const;

  Monitor& monitor_;
  std::filesystem::path directory_;
  std::vector<AllowedFile> allowed_;
  bool allow_any_;

  mutable std::mutex mutex_;
  std::unordered_map<Word, std::shared_ptr<HostFile>> open_;
  Word next_stream_ = kFirstFileStream;
};

}  // namespace flowrun::hostcall
