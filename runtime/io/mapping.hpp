#pragma once

#include <memory>

#include "runtime/io/file.hpp"

namespace flowrun {

// A part of a cached file, where kernels can read it without a copy.
class Mapping {
 public:
  // Touching what a file has lost raises SIGBUS. This makes that end the process with a message and
  // status 1, so it is only for a program that owns its signals.
  static void handle_lost_pages();

  // Gives none if the system refuses, if too many exist, or if copying would be faster.
  static std::unique_ptr<Mapping> of(const File& file, int64_t offset, int64_t bytes);
  Mapping(const Mapping&) = delete;
  ~Mapping();

  const u8* data() const { return start_ + skipped_; }
  // Says that a reader has come to these bytes. Pages well before them are unmapped, so that the
  // process doesn't seem to hold the file, and so that all cores share that work.
  void reach(Range bytes) const;

 private:
  Mapping(u8* start, int64_t size, int64_t skipped, const std::string& name);
  bool has_large_pages() const;

  u8* start_;
  int64_t size_;
  int64_t skipped_;
  std::string complaint_;
};

}  // namespace flowrun
