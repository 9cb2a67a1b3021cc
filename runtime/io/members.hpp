// A .zst or .gz file as an array of tiles, if its frames or members can be found without decoding
// them: zstd's that state their sizes, and BGZF's.
#pragma once

#include "runtime/io/stored_array.hpp"

namespace flowrun {

class Members {
 public:
  // Nothing unless the whole file is such members, which come in long runs of one size.
  static std::optional<Members> of(const std::string& path);

  int64_t decoded_bytes() const { return runs_.back().end(); }
  // The first member's bytes. Throws InputError if it is damaged.
  std::vector<u8> first() const;

  // The items that follow `offset`; none if one would lie in two members. Members that give no item
  // are checked now, so it throws InputError if one of those is damaged.
  std::vector<StoredPart> parts(int64_t offset, int64_t item_bytes) const;

 private:
  // Neighbours of one size.
  struct Run {
    int64_t first_member;
    int64_t begin;  // among the decoded bytes
    int64_t each;
    std::vector<Range> stored{};

    int64_t end() const { return begin + each * std::ssize(stored); }
  };

  Members(std::string path, TileCodec::Kind kind) : path_{std::move(path)}, codec_{kind} {}

  std::vector<u8> decoded(const Run& run, size_t member) const;
  StoredArray array_of(const Run& run, int64_t item_bytes) const;

  std::string path_;
  TileCodec codec_;
  std::vector<Run> runs_;
};

}  // namespace flowrun
