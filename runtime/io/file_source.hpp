#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/io/disk.hpp"
#include "runtime/io/io_mode.hpp"
#include "runtime/io/mapping.hpp"

namespace flowrun {

// Parts of files, end to end. Cached files are copied by the caller's thread; others are slow.
class FileSource final : public Source {
 public:
  struct Part {
    std::string path;
    int64_t offset;
    int64_t bytes;
  };

  FileSource(std::vector<Part> parts, IoMode mode);

  // Only one large part that is cached is worth it.
  void try_to_map();
  const Mapping* mapping() const override { return mapping_.get(); }

  void read(int64_t offset, Bytes to) override;
  bool is_slow() const override { return slow_; }
  int64_t page_offset(int64_t offset) const override;
  void read_later(Disk& disk, int64_t offset, Bytes to, Done done) override;
  void read_ahead(int64_t bytes) override;

 private:
  size_t part_at(int64_t offset) const;
  std::shared_ptr<const DiskFile> open(size_t part) const;
  bool mostly_cached() const;
  void fill_cache(int64_t bytes, const std::stop_token& stop);
  template <class Visit>
  void each_piece(int64_t offset, Bytes bytes, Visit visit) const;

  std::vector<Part> parts_;
  std::vector<int64_t> ends_;
  std::map<std::string, std::shared_ptr<const DiskFile>> kept_open_;  // by path
  std::unique_ptr<Mapping> mapping_;
  bool slow_ = false;
  bool direct_ = false;
  std::atomic<int64_t> cached_ = 0;  // the bytes that were read ahead
  std::jthread reader_;
};

// A file or standard input, read from start to end.
class PipeFeed final : public Feed {
 public:
  explicit PipeFeed(File file);
  const File& file() const { return file_; }
  size_t read(Bytes to, const Stopping& stopping) override { return file_.read_some(to, stopping); }

 private:
  File file_;
};

}  // namespace flowrun
