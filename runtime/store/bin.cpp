#include "runtime/store/bin.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/base/range.hpp"

namespace flowrun {
namespace {

constexpr int64_t kWorkAlignment = 128;
static_assert(sizeof(Batch) % kItemAlignment == 0 && sizeof(BatchEntry) % kItemAlignment == 0);

// Copies the part of `from`, which lies at `at`, that falls within `to`, which lies at 0.
void copy_overlap(Bytes to, int64_t at, const void* from, int64_t size) {
  const Range both = Range{at, at + size}.clamped(std::ssize(to));
  if (!both.empty())
    std::memcpy(&to[both.begin], static_cast<const u8*>(from) + (both.begin - at), both.size());
}

// Items have waited long in their bins, and are too short for the hardware to see them coming.
constexpr int kAhead = 4;
void prefetch(const void* from, size_t size) {
  constexpr size_t kLine = 64;
  for (size_t at = 0; at < std::min(size + kLine - 1, 8 * kLine); at += kLine)
    __builtin_prefetch(static_cast<const u8*>(from) + at);
}

}  // namespace

BinRoom BinRoom::of(const BinItem& item) {
  return {int64_t{sizeof(BatchEntry)} + round_up(std::ssize(item.bytes), kItemAlignment),
          round_up(item.work, kWorkAlignment), item.result};
}

void Lot::sort(std::span<const int64_t> edges) {
  std::vector<u32> intervals(items.size());
  starts.resize(edges.size() + 2);
  for (size_t k = 0; k < items.size(); ++k) {
    // Counting has no branch to mispredict, unlike a search.
    intervals[k] =
        std::ranges::count_if(edges, [cost = items[k]->cost](int64_t at) { return at <= cost; });
    ++starts[intervals[k]];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const auto unsorted = items;
  for (size_t k = items.size(); k-- > 0;) items[--starts[intervals[k]]] = unsorted[k];
  before.resize(items.size() + 1);
  for (size_t k = 0; k < items.size(); ++k) before[k + 1] = before[k] + BinRoom::of(*items[k]);
}

void Bin::take(Run& run, BinRoom limit) {
  const std::span before = std::span{run.lot->before}.subspan(run.begin, run.end - run.begin + 1);
  const auto fits_through = [&](BinRoom end) { return (used_ + end - before[0]).within(limit); };
  size_t count = before.size() - 1;
  if (!fits_through(before.back()))
    count = std::ranges::partition_point(before.subspan(1), fits_through) - before.begin() - 1;
  if (size_ == 0) count = std::max<size_t>(count, 1);
  if (count == 0) return;
  runs_.push_back({run.lot, run.begin, run.begin + count});
  size_ += count;
  used_ = used_ + before[count] - before[0];
  run.begin += count;
}

void Bin::lay_out() {
  items_.reserve(size_);
  entries_.reserve(size_);
  for (const auto& [lot, begin, end] : runs_) {
    const std::span items = std::span{lot->items}.subspan(begin, end - begin);
    items_.insert(items_.end(), items.begin(), items.end());
  }
  BinRoom at;
  for (const Run& run : runs_) {
    for (size_t k = entries_.size(), end = k + run.end - run.begin; k < end; ++k) {
      if (k + 4 * kAhead < size_) prefetch(items_[k + 4 * kAhead], sizeof(BinItem));
      const BinItem& item = *items_[k];
      const auto [first, second, third] = item.tags;
      entries_.push_back({at.frame,
                          at.work,
                          at.result,
                          run.lot->first_number + item.number,
                          static_cast<i32>(item.bytes.size()),
                          {first, second, third}});
      at = at + BinRoom::of(item) - BinRoom{sizeof(BatchEntry)};
    }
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
    if (k + 2 * kAhead < head.count) {
      __builtin_prefetch(items_[k + 2 * kAhead]);
      prefetch(items_[k + kAhead]->bytes.data(), entries_[k + kAhead].size);
    }
    const int64_t at = start + entries_[k].data;
    const int64_t size = entries_[k].size;
    copy_overlap(to, at, items_[k]->bytes.data(), size);
    copy_overlap(to, at + size, kZeros.data(), round_up(size, kItemAlignment) - size);
  }
}

}  // namespace flowrun
