#include "runtime/store/bins.hpp"

#include <ranges>

namespace flowrun {

void Bins::add(const std::shared_ptr<Lot>& lot) {
  if (lot->items.empty()) return;
  if (has_edges_) {
    place(lot);
  } else {
    sample_.push_back(lot);
    for (const BinItem* item : lot->items) sampled_ = sampled_ + BinRoom::of(*item);
    if (!sampled_.within(options_.room)) learn_edges();
  }
  if ((held_ += lot->held) > options_.window) flush();
}

void Bins::place(const std::shared_ptr<Lot>& lot) {
  if (!lot->is_sorted()) lot->sort(edges_);
  for (size_t k = 0; k < open_.size(); ++k)
    append_to(open_[k], {lot, lot->starts[k], lot->starts[k + 1]});
}

void Bins::append_to(Bin& bin, Bin::Run run) {
  while (run.begin < run.end) {
    bin.take(run, options_.room);
    if (run.begin < run.end) dispatch(bin);
  }
}

void Bins::learn_edges() {
  std::vector<int64_t> costs;
  for (const auto& lot : sample_) {
    for (const BinItem* item : lot->items) costs.push_back(item->cost);
  }
  edges_ = options_.intervals.edges(std::move(costs));
  has_edges_ = true;
  open_.resize(edges_.size() + 1);
  for (const auto& lot : std::exchange(sample_, {})) place(lot);
}

// Bins that aren't full share frames with their neighbours. The costliest go first, so that they
// don't finish last.
void Bins::flush() {
  if (!sample_.empty()) learn_edges();
  Bin shared;
  for (Bin& bin : std::views::reverse(open_)) {
    for (const Bin::Run& run : bin.runs()) append_to(shared, run);
    bin = {};
  }
  dispatch(shared);
  held_ = 0;
}

void Bins::dispatch(Bin& bin) {
  if (bin.size() == 0) return;
  {
    const std::scoped_lock lock{dispatched_mutex_};
    std::swap(dispatched_.emplace_back().bin, bin);
  }
  grow(options_.parts * options_.room.frame);
}

const Bin& Bins::bin_of(int64_t frame) {
  std::unique_lock lock{dispatched_mutex_};
  Dispatched& found = dispatched_.at(frame / options_.parts - first_dispatched_);
  lock.unlock();
  std::call_once(found.laid_out, &Bin::lay_out, found.bin);
  return found.bin;
}

void Bins::retire(int64_t frame) {
  if ((frame + 1) % options_.parts != 0) return;
  Bin done;  // freed outside the lock
  const std::scoped_lock lock{dispatched_mutex_};
  std::swap(done, dispatched_.front().bin);
  dispatched_.pop_front();
  ++first_dispatched_;
}

void Bins::read(int64_t offset, Bytes to) {
  const int64_t frame = offset / options_.room.frame;
  const Bin& bin = bin_of(frame);
  const Bin none;
  (bin.fits(options_.room) ? bin : none)
      .pack(frame % options_.parts, offset % options_.room.frame, to);
}

}  // namespace flowrun
