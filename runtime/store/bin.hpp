#pragma once

#include <array>
#include <memory>
#include <vector>

#include "runtime/io/endpoints.hpp"
// This follows the ones above.
#include "runtime/store/batch.hpp"

namespace flowrun {

// What a bin knows of an item. Producers derive from it, and get their own type back with the
// results.
struct BinItem {
  ConstBytes bytes{};
  int64_t number = 0;  // its place in the input, counted from its lot's `first_number`
  int64_t cost = 0;
  int64_t work = 0;    // bytes of workspace that it needs
  int64_t result = 0;  // bytes of output that it may make
  std::array<i32, 3> tags{};
};

// The bytes that items take in a frame, in a workspace and in an output frame.
struct BinRoom {
  int64_t frame = 0;
  int64_t work = 0;
  int64_t result = 0;

  static BinRoom of(const BinItem& item);

  BinRoom operator+(BinRoom more) const {
    return {frame + more.frame, work + more.work, result + more.result};
  }
  BinRoom operator-(BinRoom less) const {
    return {frame - less.frame, work - less.work, result - less.result};
  }
  bool within(BinRoom limit) const {
    return frame <= limit.frame && work <= limit.work && result <= limit.result;
  }
};

// Items that were made together. Once they are sorted, bins take runs of them unseen.
struct Lot {
  void sort(std::span<const int64_t> edges);
  bool is_sorted() const { return !starts.empty(); }

  std::shared_ptr<const void> owner;  // keeps the items and their bytes alive,
  int64_t held = 0;                   // which takes so much memory
  std::vector<const BinItem*> items{};
  int64_t first_number = 0;
  std::vector<size_t> starts{};   // of each interval's items, and then their end
  std::vector<BinRoom> before{};  // what the items before each take, and then what all do
};

// An index of items that are dispatched together.
class Bin {
 public:
  struct Run {
    std::shared_ptr<const Lot> lot;
    size_t begin, end;
  };

  const std::vector<Run>& runs() const { return runs_; }
  size_t size() const { return size_; }
  BinRoom room() const { return used_; }
  bool fits(BinRoom limit) const { return used_.within(limit); }
  // Takes from the front of `run` what fits, and at least one item if it is empty.
  void take(Run& run, BinRoom limit);

  // Lists the items, which all that follows needs. It is left to the readers, of which there are
  // several.
  void lay_out();
  const BinItem& item(size_t k) const { return *items_[k]; }
  const BatchEntry& entry(size_t k) const { return entries_[k]; }
  // Gathers the bytes of its Batch from `offset` on. What lies past the last item is left alone.
  void pack(int64_t part, int64_t offset, Bytes to) const;

 private:
  std::vector<Run> runs_;
  size_t size_ = 0;
  BinRoom used_{sizeof(Batch)};
  std::vector<const BinItem*> items_;
  std::vector<BatchEntry> entries_;
};

}  // namespace flowrun
