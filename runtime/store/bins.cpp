#include "runtime/store/bins.hpp"

#include <cstring>
#include <ranges>

namespace flowrun {
namespace {

constexpr int64_t kWorkAlignment = 128;

// Copies the part of `from`, which lies at `at`, that falls within `to`, which lies at 0.
void copy_overlap(Bytes to, int64_t at, const void* from, int64_t size) {
  const Range both = Range{at, at + size}.clamped(std::ssize(to));
  if (!both.empty())
    std::memcpy(&to[both.begin], static_cast<const u8*>(from) + (both.begin - at), both.size());
}

}  // namespace

BinRoom Bin::after(BinRoom used, const BinItem& item) {
  return {used.frame + round_up(std::ssize(item.bytes), kItemAlignment),
          used.work + round_up(item.work, kWorkAlignment), used.result + item.result};
}

BinRoom Bin::room_with(int64_t more_entries, BinRoom used) const {
  used.frame += Batch{std::ssize(items_) + more_entries, 0}.data_start();
  return used;
}

void Bin::add(const BinItem& item, const std::shared_ptr<const void>& owner) {
  if (owners_.empty() || owners_.back().second != owner) owners_.emplace_back(size(), owner);
  items_.push_back(&item);
  used_ = after(used_, item);
}

void Bin::lay_out() {
  entries_.reserve(size());
  for (BinRoom at; const BinItem* item : items_) {
    const auto [first, second, third] = item->tags;
    entries_.push_back({at.frame,
                        at.work,
                        at.result,
                        item->number,
                        static_cast<i32>(item->bytes.size()),
                        {first, second, third}});
    at = after(at, *item);
  }
}

void Bin::pack(int64_t part, int64_t offset, Bytes to) const {
  static constexpr std::array<u8, kItemAlignment> kZeros{};
  const Batch head{std::ssize(items_), part};
  copy_overlap(to, -offset, &head, sizeof head);
  copy_overlap(to, int64_t{sizeof head} - offset, entries_.data(), head.count * sizeof(BatchEntry));
  const int64_t start = head.data_start() - offset;
  const auto first = std::ranges::upper_bound(entries_, -start, {}, &BatchEntry::data);
  for (int64_t k = std::max<int64_t>(first - entries_.begin() - 1, 0);
       k < head.count && start + entries_[k].data < std::ssize(to); ++k) {
    const int64_t at = start + entries_[k].data;
    const int64_t size = entries_[k].size;
    copy_overlap(to, at, items_[k]->bytes.data(), size);
    copy_overlap(to, at + size, kZeros.data(), round_up(size, kItemAlignment) - size);
  }
}

void Bins::place(const BinItem& item, const std::shared_ptr<const void>& owner) {
  if (!edges_ && open_[0].size() > 0 && !open_[0].can_take(item, options_.room)) learn_edges();
  // Counting has no branch to mispredict, unlike a search.
  const auto reached = [&](int64_t edge) { return edge <= item.cost; };
  append_to(open_[edges_ ? std::ranges::count_if(*edges_, reached) : 0], item, owner);
}

void Bins::append_to(Bin& bin, const BinItem& item, const std::shared_ptr<const void>& owner) {
  if (!bin.can_take(item, options_.room)) dispatch(bin);
  bin.add(item, owner);
}

void Bins::learn_edges() {
  const Bin sample = std::exchange(open_[0], {});
  std::vector<int64_t> costs;
  sample.each([&](const BinItem& item, const auto&) { costs.push_back(item.cost); });
  edges_ = options_.intervals.edges(std::move(costs));
  open_.resize(edges_->size() + 1);
  sample.each([&](const BinItem& item, const auto& owner) { place(item, owner); });
}

// Bins that aren't full share frames with their neighbours. The costliest go first, so that they
// don't finish last.
void Bins::flush() {
  if (!edges_ && open_[0].size() > 0) learn_edges();
  Bin shared;
  for (Bin& bin : std::views::reverse(open_)) {
    std::exchange(bin, {}).each(
        [&](const BinItem& item, const auto& owner) { append_to(shared, item, owner); });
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
