// A sample sort. A key with its frame's place below it is a tag: tags all differ, so they sort
// stably and fill the buckets evenly whatever the keys are.
#include "kernels/sort/cpu_sort.hpp"

#include <tbb/task_arena.h>

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/sort/quicksort.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"

namespace flowrun::sort {
namespace {

// Bare frames are sorted as their keys, and others as their tags.
template <class Word, bool kBare>
class Sorter {
  using Tag = std::conditional_t<sizeof(Word) == 8, u128, u64>;
  using Key = std::conditional_t<sizeof(Word) == 8, u64, u32>;
  static constexpr int kMostBuckets = 256;
  static constexpr int64_t kLeastInPart = 16384;
  static constexpr int64_t kKeys = sizeof(Word) == 1 ? 256 : 65536;  // of a narrow type

 public:
  using Item = std::conditional_t<kBare, Key, Tag>;

  Sorter(const Order& order, const Block& block, u8* work)
      : order_{order},
        block_{block},
        items_{reinterpret_cast<Item*>(work)},
        parts_{std::clamp<int64_t>(
            block.count / kLeastInPart, 1,
            std::min(4 * tbb::this_task_arena::max_concurrency(), kMostBuckets))} {}

  void sort() const {
    if constexpr (kBare && sizeof(Word) <= 2) {
      if (block_.count >= kKeys && order_.coding.infinity == 0) return count_keys();
    }
    const int levels = std::bit_width<u64>(parts_) - 1;
    const std::vector<int64_t> starts = levels == 0 ? one_bucket() : distribute(levels);
    in_parallel(std::ssize(starts) - 1, 1, [&](Range bucket) {
      const Range ranks{starts[bucket.begin], starts[bucket.end]};
      const Range wanted =
          Range{ranks.begin - block_.skip, ranks.end - block_.skip}.clamped(block_.take);
      if (wanted.empty()) return;
      quicksort(items_ + ranks.begin, ranks.size());
      emit(wanted);
    });
    if (kBare && order_.coding.infinity != 0) {
      restore(order_.coding.key_of(Word{0}));
      restore(static_cast<Word>(~Word{0}));
    }
  }

  // Keeps up to twice as many as are wanted, and then drops the worse half.
  void take_first() const {
    int64_t kept = 0;
    Key worst = 0;
    bool is_full = false;
    for (int64_t place = 0; place < block_.count; ++place) {
      if (key(place) >= worst && is_full) continue;
      items_[kept++] = tag(place);
      if (kept < 2 * block_.take) continue;
      std::nth_element(items_, items_ + block_.take - 1, items_ + kept);
      kept = block_.take;
      worst = static_cast<Key>(items_[kept - 1] >> 8 * sizeof(Key));
      is_full = true;
    }
    quicksort(items_, kept);
    emit({0, block_.take});
  }

 private:
  int64_t slab() const { return ceil_div(block_.count, parts_); }
  int64_t frame_bytes() const { return kBare ? sizeof(Word) : order_.frame_bytes; }
  Word key(int64_t place) const {
    return order_.key_at<Word>(block_.in + place * frame_bytes() + order_.key_offset);
  }
  Tag tag(int64_t place) const {
    return Tag{key(place)} << 8 * sizeof(Key) | static_cast<Key>(place);
  }
  Item item(int64_t place) const { return kBare ? key(place) : static_cast<Item>(tag(place)); }

  // Narrow integers need only be counted.
  void count_keys() const {
    std::vector<int64_t> ranks(kKeys + 1);
    std::mutex mutex;
    in_parallel(block_.count, std::max(slab(), 16 * kKeys), [&](Range places) {
      // Several tables, so that a run of one key doesn't wait on one counter.
      constexpr int64_t kTables = sizeof(Word) == 1 ? 4 : 2;
      std::vector<u32> counts(kTables * kKeys);
      const Sorter own = *this;
      for (int64_t place = places.begin; place < places.end; ++place)
        ++counts[own.key(place) * kTables + (place & (kTables - 1))];
      const std::scoped_lock lock{mutex};
      for (int64_t k = 0; k < kTables * kKeys; ++k) ranks[k / kTables + 1] += counts[k];
    });
    ranks[0] = -block_.skip;
    std::partial_sum(ranks.begin(), ranks.end(), ranks.begin());
    in_parallel(block_.take, slab(), [&](Range part) {
      for (int64_t key = std::ranges::upper_bound(ranks, part.begin) - ranks.begin() - 1;
           ranks[key] < part.end; ++key) {
        Word* out = reinterpret_cast<Word*>(block_.out);
        std::fill(out + std::max(ranks[key], part.begin), out + std::min(ranks[key + 1], part.end),
                  order_.coding.stored_of(static_cast<Word>(key)));
      }
    });
  }

  std::vector<int64_t> one_bucket() const {
    for (int64_t place = 0; place < block_.count; ++place) items_[place] = item(place);
    return {0, block_.count};
  }

  // A search tree in an array: node k has the children 2k and 2k + 1.
  std::array<Tag, kMostBuckets> splitters(int levels) const {
    constexpr int kSamplesPerBucket = 64;
    std::vector<Tag> samples(kSamplesPerBucket << levels);
    std::minstd_rand random{static_cast<unsigned>(block_.count)};
    for (Tag& sample : samples) sample = tag(static_cast<int64_t>(random()) % block_.count);
    quicksort(samples.data(), std::ssize(samples));
    std::array<Tag, kMostBuckets> tree{};
    for (size_t node = 1; node < size_t{1} << levels; ++node) {
      const size_t first = std::bit_floor(node);
      tree[node] = samples[(2 * (node - first) + 1) * samples.size() / (2 * first)];
    }
    return tree;
  }

  // Returns where each bucket starts, and the last ends.
  std::vector<int64_t> distribute(int levels) const {
    constexpr int64_t kAtOnce = 8;  // searches that overlap
    const std::array<Tag, kMostBuckets> tree = splitters(levels);
    std::vector<std::array<int64_t, kMostBuckets>> next(ceil_div(block_.count, slab()));
    u8* buckets = reinterpret_cast<u8*>(items_ + block_.count);
    in_parallel(block_.count, slab(), [&](Range places) {
      const Sorter own = *this;  // byte stores could alias the members
      std::array<int64_t, kMostBuckets> counts{};
      for (int64_t first = places.begin; first < places.end; first += kAtOnce) {
        std::array<Tag, kAtOnce> tags;
        std::array<size_t, kAtOnce> nodes;
        nodes.fill(1);
        for (int64_t k = 0; k < kAtOnce; ++k)
          tags[k] = own.tag(std::min(first + k, places.end - 1));
        for (int level = 0; level < levels; ++level) {
          for (int64_t k = 0; k < kAtOnce; ++k)
            nodes[k] += nodes[k] + (tags[k] > tree[nodes[k]] ? 1 : 0);
        }
        for (int64_t k = 0; k < std::min(kAtOnce, places.end - first); ++k)
          ++counts[buckets[first + k] = static_cast<u8>(nodes[k] - (size_t{1} << levels))];
      }
      next[places.begin / slab()] = counts;
    });
    std::vector<int64_t> starts{0};
    for (int bucket = 0; bucket < 1 << levels; ++bucket) {
      int64_t end = starts.back();
      for (auto& of_slab : next) end += std::exchange(of_slab[bucket], end);
      starts.push_back(end);
    }
    in_parallel(block_.count, slab(), [&](Range places) {
      const Sorter own = *this;
      std::array<int64_t, kMostBuckets> ends = next[places.begin / slab()];
      for (int64_t place = places.begin; place < places.end; ++place)
        own.items_[ends[buckets[place]]++] = own.item(place);
    });
    return starts;
  }

  void emit(Range wanted) const {
    const Sorter own = *this;
    const Item* items = items_ + block_.skip;
    const int64_t bytes = frame_bytes();
    for (int64_t k = wanted.begin; k < wanted.end; ++k) {
      if constexpr (kBare) {
        const Word stored = own.order_.coding.stored_of(static_cast<Word>(items[k]));
        std::memcpy(own.block_.out + k * bytes, &stored, sizeof stored);
      } else {
        constexpr int64_t kAhead = 16;
        const auto frame = [&](int64_t rank) {
          return own.block_.in + static_cast<u32>(items[rank]) * bytes;
        };
        __builtin_prefetch(frame(std::min(k + kAhead, wanted.end - 1)));
        u8* to = own.block_.out + k * bytes;
        bytes > MiB ? copy_in_parallel(to, {frame(k), static_cast<size_t>(bytes)})
                    : static_cast<void>(std::memcpy(to, frame(k), bytes));
      }
    }
  }

  // Floats that share a key differ in their bits, so they are copied in their old order.
  void restore(Word shared) const {
    const Item* wanted = items_ + block_.skip;
    if (!std::binary_search(wanted, wanted + block_.take, shared)) return;
    std::vector<int64_t> ranks(ceil_div(block_.count, slab()) + 1);
    std::atomic<int64_t> less = 0;
    in_parallel(block_.count, slab(), [&](Range places) {
      int64_t below = 0;
      int64_t equal = 0;
      for (int64_t place = places.begin; place < places.end; ++place) {
        below += key(place) < shared ? 1 : 0;
        equal += key(place) == shared ? 1 : 0;
      }
      less += below;
      ranks[places.begin / slab() + 1] = equal;
    });
    ranks[0] = less - block_.skip;
    std::partial_sum(ranks.begin(), ranks.end(), ranks.begin());
    in_parallel(block_.count, slab(), [&](Range places) {
      const Sorter own = *this;
      int64_t rank = ranks[places.begin / slab()];
      const int64_t end = std::min(ranks[places.begin / slab() + 1], block_.take);
      for (int64_t place = places.begin; rank < end; ++place) {
        if (own.key(place) != shared) continue;
        if (rank >= 0)
          std::memcpy(own.block_.out + rank * sizeof(Word), own.block_.in + place * sizeof(Word),
                      sizeof(Word));
        ++rank;
      }
    });
  }

  Order order_;
  Block block_;
  Item* items_;
  int64_t parts_;  // that threads share out
};

}  // namespace

// An item and its bucket's number. The first few of bare frames need tags, but half as many.
int64_t cpu_work_bytes(const Order& order, int64_t count) {
  return count * (std::max<int64_t>(order.key_bytes, 4) * (order.is_bare() ? 1 : 2) + 1);
}

void sort_on_cpu(const Order& order, const Block& block, u8* work) {
  order.with_word([&]<class Word>(Word) {
    order.is_bare() ? Sorter<Word, true>{order, block, work}.sort()
                    : Sorter<Word, false>{order, block, work}.sort();
  });
}

void take_first_on_cpu(const Order& order, const Block& block, u8* work) {
  order.with_word([&]<class Word>(Word) { Sorter<Word, false>{order, block, work}.take_first(); });
}

}  // namespace flowrun::sort
