#pragma once

#include <atomic>

#include "runtime/store/bin.hpp"
#include "runtime/store/intervals.hpp"
#include "runtime/store/store.hpp"

namespace flowrun {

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

  explicit Bins(Options options) : options_{std::move(options)} {}

  const Options& options() const { return options_; }

  // Does the work on each item, on any thread. `owner` and `held` are as in a Lot.
  template <class Items>
  std::shared_ptr<Lot> lot_of(const Items& items, std::shared_ptr<const void> owner,
                              int64_t held) const {
    auto lot = std::make_shared<Lot>(Lot{std::move(owner), held});
    lot->items.reserve(items.size());
    for (const BinItem& item : items) {
      lot->items.push_back(&item);
      lot->held += item.result;
    }
    if (has_edges_) lot->sort(edges_);
    return lot;
  }
  // One thread at a time adds and flushes.
  void add(const std::shared_ptr<Lot>& lot);
  void flush();

  // The bin behind a frame, until `retire` has been called for that frame and all before it.
  // One that doesn't fit the room is a single item, and its frames are empty.
  const Bin& bin_of(int64_t frame);
  void retire(int64_t frame);

  void read(int64_t offset, Bytes to) override;
  bool rewind() override { return false; }

 private:
  struct Dispatched {
    Bin bin;
    std::once_flag laid_out;
  };

  void place(const std::shared_ptr<Lot>& lot);
  void append_to(Bin& bin, Bin::Run run);
  void learn_edges();
  void dispatch(Bin& bin);

  Options options_;
  std::vector<int64_t> edges_;
  std::atomic<bool> has_edges_ = false;
  std::vector<std::shared_ptr<Lot>> sample_;  // until there are edges
  BinRoom sampled_;
  std::vector<Bin> open_;
  int64_t held_ = 0;
  std::mutex dispatched_mutex_;
  std::deque<Dispatched> dispatched_;
  int64_t first_dispatched_ = 0;
};

}  // namespace flowrun
