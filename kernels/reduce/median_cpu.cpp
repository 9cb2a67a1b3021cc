// Finds the middle key bit by bit, by counting the keys below a guess. That has no branches, so
// short groups go side by side in the lanes of vectors, and a long one fills them by itself.
#include "kernels/reduce/median_parts.hpp"
#include "runtime/base/dispatch.hpp"
#include "runtime/base/stop.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/median_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr i64 kRowBytes = 256;  // of keys side by side

// Counts are then as wide as the keys.
template <class Word>
bool goes_side_by_side(const monoid::Pieces& pieces) {
  return pieces.piece_rows <= (sizeof(Word) == 1 ? 255 : pieces.columns == 1 ? 256 : 4096);
}

template <class Word, i64 kLanes>
class Bisector {
  using Count = std::conditional_t<kLanes == 1, u32, Word>;
  using Words = std::array<Word, kLanes>;
  using Counts = std::array<Count, kLanes>;

 public:
  Bisector(const MiddlesCall& call, Order<Word> order, const Launch& launch)
      : call_{call}, order_{order}, launch_{launch}, keys_{reinterpret_cast<Words*>(launch.work)} {}

  void run() {
    for (i64 item = launch_.out.begin / 2; item < launch_.out.end / 2; item += kLanes) {
      const i64 lanes = std::min(kLanes, launch_.out.end / 2 - item);
      load(item, lanes);
      solve(launch_.out.at<Word>(2 * item), lanes);
    }
  }

 private:
  // Short groups and missing lanes are filled with the last key, which no rank reaches.
  void load(i64 item, i64 lanes) {
    const monoid::Pieces pieces = call_.pieces;
    const Order<Word> order = order_;
    Words* __restrict keys = keys_;
    rows_ = pieces.piece_rows;
    sizes_ = {};
    for (i64 lane = 0, width = 0; lane < kLanes; lane += width) {
      const i64 piece = (item + lane) / pieces.columns;
      const i64 column = (item + lane) % pieces.columns;
      const i64 first = pieces.first_row(piece);
      const i64 size = lane < lanes ? pieces.end_row(piece, launch_.frames) - first : 0;
      const Word* __restrict in = launch_.in[0].at<Word>(first * pieces.columns + column);
      width = std::min(kLanes - lane, pieces.columns - column);
      std::fill_n(&sizes_[lane], width, static_cast<Count>(size));
      if (kLanes == 1) rows_ = size;
      if (width == 1) {
        for (i64 row = 0; row < size; ++row) keys[row][lane] = in[row * pieces.columns];
      } else if (width == kLanes) {
        for (i64 row = 0; row < size; ++row)
          std::memcpy(&keys[row], in + row * pieces.columns, sizeof(Words));
      } else {
        for (i64 row = 0; row < size; ++row)
          std::copy_n(in + row * pieces.columns, width, &keys[row][lane]);
      }
      for (i64 row = size; row < rows_; ++row)
        std::fill_n(&keys[row][lane], width, order.word(order.kLast));
    }
    Word* __restrict all = keys->data();
    for (i64 k = 0, count = rows_ * kLanes; k < count; ++k) all[k] = order.key(all[k]);
  }

  HWY_INLINE Counts count_below(const Words& limits) const {
    if (kLanes == 1 && rows_ > 1 << 16) throw_if_stopping();
    Counts counts{};
    for (i64 row = 0; row < rows_; ++row) {
      for (i64 k = 0; k < kLanes; ++k) counts[k] += keys_[row][k] < limits[k] ? 1 : 0;
    }
    return counts;
  }

  // Keeps only the keys of a long group that a sample puts near the middle, for as long as it is
  // right and that helps. Returns how many smaller ones were dropped.
  Count close_in(Count numbers) {
    constexpr i64 kSample = 1024;
    constexpr i64 kMargin = 64;  // four standard deviations
    Word* keys = keys_->data();
    Count dropped = 0;
    while (rows_ >= 32 * kSample && numbers > 0) {
      const i64 rank = call_.quantile.low(numbers) - dropped;
      std::array<Word, kSample> sample;
      for (i64 k = 0; k < kSample; ++k) sample[k] = keys[k * rows_ / kSample];
      const auto in_sample = [&](i64 place) {
        std::ranges::nth_element(sample, sample.begin() + place);
        return sample[place];
      };
      const i64 middle = rank * kSample / rows_;
      const Word low = middle < kMargin ? 0 : in_sample(middle - kMargin);
      const Word end =
          middle + kMargin >= kSample ? Order<Word>::kLast : in_sample(middle + kMargin) + 1;
      const Count below = count_below({low})[0];
      const Count within = count_below({end})[0];
      if (below > rank || within <= call_.quantile.high(numbers) - dropped ||
          within - below > rows_ / 2)
        break;
      keep_between(low, end);
      dropped += below;
    }
    return dropped;
  }

  void keep_between(Word low, Word end) {
    const hn::ScalableTag<Word> d;
    Word* keys = keys_->data();
    i64 kept = 0;
    i64 k = 0;
    for (constexpr i64 kStep = hn::MaxLanes(d); k + kStep <= rows_; k += kStep) {
      const auto next = hn::LoadU(d, keys + k);
      const auto keep = hn::Lt(hn::Sub(next, hn::Set(d, low)), hn::Set(d, Word(end - low)));
      hn::StoreU(hn::Compress(next, keep), d, keys + kept);
      kept += hn::CountTrue(d, keep);
    }
    for (; k < rows_; ++k) {
      if (keys[k] >= low && keys[k] < end) keys[kept++] = keys[k];
    }
    rows_ = kept;
  }

  void solve(Word* __restrict out, i64 lanes) {
    constexpr Word kLast = Order<Word>::kLast;
    Words guess;
    guess.fill(kLast);
    const Counts numbers = order_.has_nan() ? count_below(guess) : sizes_;
    Count dropped = 0;
    if constexpr (kLanes == 1 && sizeof(Word) > 1) dropped = close_in(numbers[0]);
    Counts ranks;
    for (i64 k = 0; k < kLanes; ++k) ranks[k] = call_.quantile.low(numbers[k]) - dropped;
    Words low{};
    for (Word bit = Order<Word>::kTop; bit != 0; bit /= 2) {
      for (i64 k = 0; k < kLanes; ++k) guess[k] = low[k] | bit;
      const Counts below = count_below(guess);
      for (i64 k = 0; k < kLanes; ++k) low[k] = below[k] <= ranks[k] ? guess[k] : low[k];
    }
    Counts up_to_low{};
    Words next;
    next.fill(kLast);
    for (i64 row = 0; row < rows_; ++row) {
      for (i64 k = 0; k < kLanes; ++k) {
        const Word key = keys_[row][k];
        up_to_low[k] += key <= low[k] ? 1 : 0;
        next[k] = std::min<Word>(next[k], key | (key <= low[k] ? kLast : 0));
      }
    }
    for (i64 k = 0; k < lanes; ++k) {
      const bool is_nan = numbers[k] == 0 || (numbers[k] < sizes_[k] && !call_.quantile.skips_nan);
      const Word high = up_to_low[k] > call_.quantile.high(numbers[k]) - dropped ? low[k] : next[k];
      out[2 * k] = order_.word(is_nan ? kLast : low[k]);
      out[2 * k + 1] = order_.word(is_nan ? kLast : high);
    }
  }

  const MiddlesCall& call_;
  Order<Word> order_;
  const Launch& launch_;
  Words* keys_;
  i64 rows_ = 0;
  Counts sizes_{};
};

void find_middles(const MiddlesCall& call, const Launch& launch) {
  visit_order(call.dtype, [&]<class Word>(Order<Word> order) {
    goes_side_by_side<Word>(call.pieces)
        ? Bisector<Word, kRowBytes / sizeof(Word)>{call, order, launch}.run()
        : Bisector<Word, 1>{call, order, launch}.run();
  });
}

int64_t room_for_keys(const MiddlesCall& call) {
  return visit_order(call.dtype, [&]<class Word>(Order<Word>) {
    return call.pieces.piece_rows *
           (goes_side_by_side<Word>(call.pieces) ? kRowBytes : i64{sizeof(Word)});
  });
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

int64_t middles_workspace(const MiddlesCall& call) { return FLOWRUN_DISPATCH(room_for_keys)(call); }

void middles_on_cpu(const MiddlesCall& call, const Launch& launch) {
  FLOWRUN_DISPATCH(find_middles)(call, launch);
}

}  // namespace flowrun
#endif
