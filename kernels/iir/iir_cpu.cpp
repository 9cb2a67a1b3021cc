// A recursion can't be vectorised along itself, so each lane takes one column of one block.
#include "kernels/common/columns.hpp"
#include "kernels/iir/iir_step.hpp"
#include "kernels/iir/section.hpp"
#include "runtime/base/dispatch.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/base/stop.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/iir/iir_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flowrun::HWY_NAMESPACE {

constexpr i64 kLanes = 32;
constexpr i64 kTileRows = 64;
using Lanes = std::array<f64, kLanes>;

HWY_NOINLINE void filter_tile(const Section section, Lanes* __restrict tile, i64 rows, i64 step,
                              Lanes* __restrict state) {
  Lanes z0 = state[0];
  Lanes z1 = state[1];
  for (i64 row = step > 0 ? 0 : rows - 1; rows-- > 0; row += step) {
    for (i64 lane = 0; lane < kLanes; ++lane)
      tile[row][lane] = section.next(tile[row][lane], z0[lane], z1[lane]);
  }
  state[0] = z0;
  state[1] = z1;
}

template <class T>
class Filterer {
  using Task = IirShape::Task;

 public:
  Filterer(const IirShape& shape, const Launch& launch)
      : shape_{shape}, launch_{launch}, state_(2 * shape.sections), tile_(kTileRows) {}

  void run(Range items) {
    const Range blocks = shape_.blocks(launch_.out);
    const i64 end = shape_.task == Task::ends
                        ? std::min(blocks.end * shape_.block_values(), launch_.in[0].total)
                        : launch_.out.end;
    for (i64 item = items.begin; item < items.end; item += kLanes) {
      lanes_ = std::min(kLanes, items.end - item);
      start(item);
      // Backward, a short last block must round alike whichever blocks share its lanes.
      const i64 rows = shape_.is_backward()
                           ? shape_.block
                           : std::min(shape_.block, ceil_div(end - firsts_[0], shape_.columns));
      for (i64 done = 0; done < rows; done += kTileRows) {
        const i64 count = std::min(kTileRows, rows - done);
        filter(shape_.is_backward() ? rows - done - count : done, count, end);
      }
      if (shape_.task == Task::ends) save(item);
    }
  }

 private:
  i64 state_index(i64 item) const {
    return item / shape_.columns * shape_.state_values() + item % shape_.columns;
  }

  void start(i64 item) {
    std::fill_n(state_.data(), 2 * shape_.sections, Lanes{});
    for (i64 lane = 0; lane < lanes_; ++lane, ++item) {
      firsts_[lane] = item / shape_.columns * shape_.block_values() + item % shape_.columns;
      outside_[lane] = 0;
      if (!is_first(item)) {
        if (shape_.task == Task::continued) load(item, lane);
      } else if (shape_.way != IirShape::Way::from_rest) {
        settle(lane);
      }
    }
  }

  // Whether no block comes before the item's.
  bool is_first(i64 item) const {
    const i64 block = item / shape_.columns;
    if (shape_.task == Task::whole) return true;
    return shape_.is_backward() ? (block + 1) * shape_.block_values() >= launch_.in[0].total
                                : block == 0;
  }

  void load(i64 item, i64 lane) {
    const i64 before = shape_.is_backward() ? shape_.state_values() : -shape_.state_values();
    const f64* from = launch_.in[2].at<f64>(state_index(item) + before);
    for (i64 k = 0; k < 2 * shape_.sections; ++k) state_.data()[k][lane] = from[k * shape_.columns];
  }

  void settle(i64 lane) {
    const Buffer& in = launch_.in[0];
    const i64 rows = std::min(shape_.block, ceil_div(in.total - firsts_[lane], shape_.columns));
    const i64 row = shape_.is_backward() ? rows - 1 : 0;
    f64 y = outside_[lane] = *in.at<T>(firsts_[lane] + row * shape_.columns);
    Lanes* z = state_.data();
    for (i64 k = 0; k < shape_.sections; ++k)
      y = launch_.in[1].at<Section>(0)[k].settle(y, z[2 * k][lane], z[2 * k + 1][lane]);
  }

  void save(i64 item) const {
    for (i64 lane = 0; lane < lanes_; ++lane) {
      f64* to = launch_.out.at<f64>(state_index(item + lane));
      for (i64 k = 0; k < 2 * shape_.sections; ++k) to[k * shape_.columns] = state_.data()[k][lane];
    }
  }

  // Calls `move` with each cell of the tile whose element lies `within`, and with that element.
  template <class Move>
  HWY_INLINE void each_cell(i64 first_row, i64 rows, Range within, const Buffer& buffer,
                            Move move) const {
    const i64 columns = shape_.columns;
    Lanes* __restrict tile = tile_.data();
    const bool adjacent = lanes_ == kLanes && firsts_[kLanes - 1] - firsts_[0] == kLanes - 1;
    for (i64 lane = 0; lane < (adjacent ? 1 : lanes_); ++lane) {
      const i64 first = firsts_[lane] + first_row * columns;
      const i64 begin = first >= within.begin ? 0 : ceil_div(within.begin - first, columns);
      const i64 end =
          first + (rows - 1) * columns < within.end ? rows : ceil_div(within.end - first, columns);
      T* __restrict data = buffer.at<T>(first);
      if (!adjacent) {
#pragma GCC unroll 4
        for (i64 row = begin; row < end; ++row) move(tile[row][lane], data[row * columns]);
        continue;
      }
      for (i64 row = begin; row < end; ++row) {
        for (i64 k = 0; k < kLanes; ++k) move(tile[row][k], data[row * columns + k]);
      }
    }
  }

  void filter(i64 row, i64 rows, i64 end) {
    throw_if_stopping();
    if (lanes_ < kLanes || firsts_[kLanes - 1] + (row + rows - 1) * shape_.columns >= end)
      std::fill_n(tile_.data(), rows, outside_);
    each_cell(row, rows, {0, end}, launch_.in[0], [](f64& cell, T x) { cell = x; });
    const Section* sections = launch_.in[1].at<Section>(0);
    for (i64 k = 0; k < shape_.sections; ++k)
      filter_tile(sections[k], tile_.data(), rows, shape_.is_backward() ? -1 : 1,
                  state_.data() + 2 * k);
    if (shape_.task == Task::ends) return;
    each_cell(row, rows, {launch_.out.begin, end}, launch_.out,
              [](f64 cell, T& y) { y = static_cast<T>(cell); });
  }

  const IirShape& shape_;
  const Launch& launch_;
  Scratch<Lanes> state_;
  Scratch<Lanes> tile_;
  std::array<i64, kLanes> firsts_{};  // each lane's first element
  Lanes outside_{};                   // and what it meets where the stream has ended
  i64 lanes_ = 0;
};

void filter_blocks(const IirShape& shape, Reg type, const Launch& launch, Range items) {
  type == Reg::f32 ? Filterer<f32>{shape, launch}.run(items)
                   : Filterer<f64>{shape, launch}.run(items);
}

}  // namespace flowrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flowrun {

void iir_on_cpu(const IirShape& shape, Reg type, const Launch& launch) {
  const Range blocks = shape.blocks(launch.out);
  const i64 first = blocks.begin * shape.columns;
  share_columns(blocks.size() * shape.columns, shape.block, [&](Range part) {
    FLOWRUN_DISPATCH(filter_blocks)(shape, type, launch, {first + part.begin, first + part.end});
  });
}

}  // namespace flowrun
#endif
