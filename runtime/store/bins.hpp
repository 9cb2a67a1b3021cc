#pragma once

#include <array>

#include "runtime/store/intervals.hpp"
#include "runtime/store/store.hpp"
// This follows the ones above.
#include "runtime/store/batch.hpp"

namespace flowrun {

// What a bin knows of an item. Producers derive from it, and get their own type back with the
// results.
struct BinItem {
  ConstBytes bytes{};
  int64_t number = 0;  // its place in the input
  int64_t cost = 0;
  int64_t work = 0;    // bytes of workspace that it needs
  int64_t result = 0;  // bytes of output that it may make
  std::array<i32, 3> tags{};
};

// The bytes that a bin takes in a frame, in a workspace and in an output frame.
struct BinRoom {
  int64_t frame = 0;
  int64_t work = 0;
  int64_t result = 0;
};

// An index of items that are dispatched together.
class Bin {
 public:
  size_t size() const { return items_.size(); }
  const BinItem& item(size_t k) const { return *items_[k]; }
  const BatchEntry& entry(size_t k) const { return entries_[k]; }  // after `lay_out`

  BinRoom room() const { return room_with(0, used_); }
  bool fits(BinRoom limit) const { return within(room(), limit); }
  bool can_take(const BinItem& item, BinRoom limit) const {
    return within(room_with(1, after(used_, item)), limit);
  }
  void add(const BinItem& item, const std::shared_ptr<const void>& owner);
  // Calls `visit` with each item and its owner.
  template <class Visit>
  void each(Visit visit) const {
    for (size_t k = 0, run = 0; k < size(); ++k) {
      if (run + 1 < owners_.size() && owners_[run + 1].first == k) ++run;
      visit(item(k), owners_[run].second);
    }
  }

  // Works out the entries. It is left to the readers, of which there are several.
  void lay_out();
  // Gathers the bytes of its Batch from `offset` on. What lies past the last item is left alone.
  void pack(int64_t part, int64_t offset, Bytes to) const;

 private:
  static bool within(BinRoom room, BinRoom limit) {
    return room.frame <= limit.frame && room.work <= limit.work && room.result <= limit.result;
  }
  static BinRoom after(BinRoom used, const BinItem& item);
  BinRoom room_with(int64_t more_entries, BinRoom used) const;

  std::vector<const BinItem*> items_;
  std::vector<BatchEntry> entries_;
  std::vector<std::pair<size_t, std::shared_ptr<const void>>> owners_;  // each from an item on
  BinRoom used_;
};

// A store that regroups items of any size by cost. They stay where their producer put them, and
// only an index is sorted into bins. To its reader it is a stream of frames, one Batch each, which
// are gathered by the threads that read them.
class Bins final : public Store {
 public:
  struct Options {
    BinRoom room;
    Intervals intervals{};
    // Once items and results of this many bytes have been added, every bin is dispatched, full or
    // not. That bounds the memory that a rare cost can hold on to, and how far results stray from
    // their order.
    int64_t window = 0;
    int64_t parts = 1;  // times that each bin is dispatched, for work too large for one launch
  };

  explicit Bins(Options options) : options_{std::move(options)}, open_(1) {}

  const Options& options() const { return options_; }

  // One thread at a time adds and flushes. `owner` keeps `items` and their bytes alive, which
  // takes `held` bytes.
  template <class Items>
  void add(const Items& items, const std::shared_ptr<const void>& owner, int64_t held) {
    for (const BinItem& item : items) {
      place(item, owner);
      held += item.result;
    }
    if ((held_ += held) > options_.window) flush();
  }
  void flush();

  // The bin behind a frame, until `retire` has been called for that frame and all before it.
  // One that doesn't fit the room is a single item, and its frames are empty.
  const Bin& bin_of(int64_t frame);
  void retire(int64_t frame);

  void read(int64_t offset, Bytes to) override;

 private:
  struct Dispatched {
    Bin bin;
    std::once_flag laid_out;
  };

  void place(const BinItem& item, const std::shared_ptr<const void>& owner);
  void append_to(Bin& bin, const BinItem& item, const std::shared_ptr<const void>& owner);
  void learn_edges();
  void dispatch(Bin& bin);

  Options options_;
  std::optional<std::vector<int64_t>> edges_;  // until they are known, one bin gathers a sample
  std::vector<Bin> open_;
  int64_t held_ = 0;
  std::mutex dispatched_mutex_;
  std::deque<Dispatched> dispatched_;
  int64_t first_dispatched_ = 0;
};

}  // namespace flowrun
