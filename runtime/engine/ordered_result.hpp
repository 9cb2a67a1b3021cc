#pragma once

#include "runtime/store/store.hpp"

namespace flowrun {

// How a chunk's result reaches an output's sink.
enum class Delivery : std::uint8_t {
  direct,     // whoever made it puts it, at once
  ordered,    // in the order of the chunks, on every rank
  deposited,  // likewise, but a large one goes by a scratch file that the ranks share, or a tier
  to_first,   // in order, and only on the first rank
};

// The results of one chunk that must wait for those of the chunks before it.
struct OrderedResult {
  struct Part {
    int output;
    Delivery delivery;  // `deposited` only if it has been, and then it has no data
    int64_t offset;
    int64_t size;
    const u8* data;

    ConstBytes bytes() const { return {data, static_cast<size_t>(size)}; }
  };

  struct Stamp {
    int segment = 0;
    Range ticks{};
    int row = 0;  // in the trace
    int64_t sequence = 0;
  } stamp;
  std::vector<Part> parts{};
  Memory memory{};  // that holds the parts, unless they are still in a slot
};

// A result in one piece of memory, which is also a message to other ranks. What only the first rank
// needs comes last, so the others are sent a prefix.
class PackedResult {
 public:
  explicit PackedResult(const OrderedResult& result);

  int64_t bytes() const { return bytes_; }
  int64_t common_bytes() const { return common_bytes_; }
  void write(u8* to) const;
  static OrderedResult read(Memory memory, int64_t bytes);

 private:
  struct Head {
    OrderedResult::Stamp stamp;
    size_t parts;
  };
  struct Entry {
    OrderedResult::Part part;
    int64_t at;
  };

  Head head_;
  std::vector<Entry> entries_;
  int64_t common_bytes_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace flowrun
