#pragma once

#include <vector>

#include "runtime/io/file.hpp"

namespace flowrun::tiff {

// A page's tags, as they are stored. It is far cheaper than libtiff's reading of them, and serves
// to recognise a page that is like an earlier one. All throw InputError.
class Directory {
 public:
  Directory(const File& file, int64_t file_size, bool is_big, bool is_swapped)
      : file_{file}, file_size_{file_size}, word_{is_big ? 8 : 4}, is_swapped_{is_swapped} {}

  void move_to(int64_t offset);
  int64_t next() const { return next_; }  // 0 after the last

  // Of a tag that is there twice, the first counts until this drops it.
  bool pass_first(int tag);
  int64_t count(int tag) const;  // of its values; 0 if it is absent
  // Those of its first values, which are valid until the next call.
  std::string_view bytes(int tag, int64_t most = kMaxElements);
  std::vector<int64_t> numbers(int tag, int64_t most);

 private:
  struct Entry {
    int tag;
    int64_t item_bytes;
    int64_t count;
    int64_t offset;  // of its values
  };

  const Entry* find(int tag) const;
  std::string_view fetch(int64_t offset, int64_t count);
  int64_t number(std::string_view bytes) const;

  const File& file_;
  int64_t file_size_;
  int64_t word_;
  bool is_swapped_;
  std::vector<Entry> entries_;
  int64_t next_ = 0;
  // The last two reads, since values may lie far from their directory.
  struct Window {
    int64_t offset = 0;
    std::string bytes;
  };
  Window recent_, older_;
};

}  // namespace flowrun::tiff
