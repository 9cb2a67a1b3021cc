// Only a zip file's central directory is parsed here, so that members can be read and decoded like
// any other chunk, on many threads.
#pragma once

#include <map>

#include "runtime/io/formats/format.hpp"

namespace flowrun {

struct ZipMember {
  static constexpr u64 kStored = 0;
  static constexpr u64 kDeflated = 8;

  // Where it lies.
  struct Place {
    TileLocation whole;  // as the codec `zip_member` takes it
    int64_t data;
  };

  // Throws InputError unless it is stored or deflated, and lies within the file.
  Place place_in(const File& file) const;
  // Its bytes in order. Their checksum is verified at their end.
  std::shared_ptr<Feed> open(const std::string& path) const;

  u64 bytes;
  u64 stored_bytes;
  u64 header_offset;
  u64 method;
  u64 checksum;
  bool is_encrypted;
};

// A name that is written again is appended, so its last member counts. Throws InputError.
std::map<std::string, ZipMember> zip_members(const File& file);

}  // namespace flowrun
