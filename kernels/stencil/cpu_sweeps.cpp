// The CPU copies a block and its halo into its cache, and takes several steps there.
#include <cstring>

#include "kernels/common/weighted_sum.hpp"
#include "kernels/stencil/stencil.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/base/shape.hpp"
#include "runtime/base/stop.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

using stencil::Box;
using stencil::kAxes;
using stencil::Sweep;

constexpr int kLast = kAxes - 1;

// Calls `visit` with the position where each row of a box starts.
template <class Visit>
void each_row(const Box& box, Visit visit) {
  Sizes at{0, 0, 0, box.begin[kLast]};
  for (at[0] = box.begin[0]; at[0] < box.end[0]; ++at[0]) {
    for (at[1] = box.begin[1]; at[1] < box.end[1]; ++at[1]) {
      for (at[2] = box.begin[2]; at[2] < box.end[2]; ++at[2]) visit(at);
    }
  }
}

template <class T>
class CachedBlock {
 public:
  CachedBlock(const Stencil& stencil, const Sweep& job, const Box& own)
      : stencil_{stencil}, job_{job}, grid_{job.grid}, own_{own} {
    for (int axis = 0; axis < kAxes; ++axis) {
      const bool whole = own.begin[axis] == 0 && own.end[axis] == grid_.size[axis];
      continues_[axis] = grid_.wraps(axis) && !whole;
    }
    held_ = needed(job.steps);
    for (int axis = kLast; axis >= 0; --axis) {
      const int64_t ghosts = continues_[axis] ? 0 : stencil.radius[axis];
      held_.begin[axis] = std::min(held_.begin[axis], needed(job.steps - 1).begin[axis] - ghosts);
      held_.end[axis] = std::max(held_.end[axis], needed(job.steps - 1).end[axis] + ghosts);
      strides_[axis] = cells_;
      cells_ *= held_.end[axis] - held_.begin[axis];
    }
    for (const stencil::Tap& tap : stencil.taps) {
      weights_.push_back(static_cast<T>(tap.weight));
      offsets_.push_back(0);
      for (int axis = 0; axis < kAxes; ++axis) offsets_.back() += tap.offset[axis] * strides_[axis];
    }
  }

  void run() const {
    const Scratch<T> first(cells_);
    const Scratch<T> second(cells_);
    T* now = first.data();
    T* next = second.data();
    each_run(needed(job_.steps), job_.from, [=](T outside, int64_t cell) { now[cell] = outside; });
    for (int64_t left = job_.steps - 1; left >= 0; --left) {
      throw_if_stopping();
      fill_ghosts(now);
      if (left == 0 && is_wide(own_)) {
        return each_row(own_, [&](const Sizes& at) {
          sum(job_.to.at<T>(in_grid(at)), width(own_), now + in_block(at));
        });
      }
      step(now, next, needed(left));
      std::swap(now, next);
    }
    each_run(own_, job_.to, [=](T& outside, int64_t cell) { outside = now[cell]; });
  }

 private:
  static int64_t width(const Box& box) { return box.end[kLast] - box.begin[kLast]; }
  static bool is_wide(const Box& box) { return width(box) * sizeof(T) >= 512; }

  // What the block's own cells depend on after this many steps.
  Box needed(int64_t steps) const {
    steps = std::max<int64_t>(steps, 0);
    Box box = stencil_.grown(own_, grid_, steps);
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!continues_[axis]) continue;
      box.begin[axis] = own_.begin[axis] - steps * stencil_.radius[axis];
      box.end[axis] = own_.end[axis] + steps * stencil_.radius[axis];
    }
    return box;
  }

  int64_t in_block(const Sizes& at) const {
    int64_t index = 0;
    for (int axis = 0; axis < kAxes; ++axis)
      index += (at[axis] - held_.begin[axis]) * strides_[axis];
    return index;
  }

  int64_t in_grid(const Sizes& at) const {
    int64_t index = 0;
    for (int axis = 0; axis < kAxes; ++axis)
      index = index * grid_.size[axis] + grid_.folded(at[axis], axis);
    return index;
  }

  // Pairs each cell of a box with its value in a buffer. Short rows are walked down their columns.
  template <class Move>
  void each_run(Box box, const Buffer& buffer, Move move) const {
    constexpr int64_t kShortRow = 8;
    int down = kLast - 1;
    while (down > 0 && grid_.size[down] == 1) --down;
    const bool by_columns = width(box) < kShortRow && !continues_[down];
    const int64_t rows = by_columns ? box.end[down] - box.begin[down] : 1;
    const int64_t outer_pitch = grid_.stride(down);
    const int64_t inner_pitch = strides_[down];
    box.end[down] -= rows - 1;
    each_row(box, [&](Sizes at) {
      for (int64_t count = 0; at[kLast] < box.end[kLast]; at[kLast] += count) {
        count = std::min(box.end[kLast] - at[kLast],
                         grid_.size[kLast] - grid_.folded(at[kLast], kLast));
        T* outside = buffer.at<T>(in_grid(at));
        const int64_t cell = in_block(at);
        if (rows == 1) {
#pragma GCC ivdep
          for (int64_t k = 0; k < count; ++k) move(outside[k], cell + k);
          continue;
        }
        for (int64_t k = 0; k < count; ++k) {
          for (int64_t row = 0; row < rows; ++row)
            move(outside[row * outer_pitch + k], cell + row * inner_pitch + k);
        }
      }
    });
  }

  void fill_ghosts(T* cells) const {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (continues_[axis]) continue;
      const int64_t size = held_.end[axis] - held_.begin[axis];
      stencil::fill_ghosts(
          cells, {held_.begin[axis], cells_ / size / strides_[axis], size, strides_[axis]}, grid_,
          axis, stencil_.radius[axis]);
    }
  }

  void sum(T* out, int64_t count, const T* in) const {
    weighted_sum(out, count, in, offsets_, weights_.data());
  }

  // Short rows are taken in one run, together with what lies between them, unless that is much.
  void step(const T* now, T* next, const Box& box) const {
    constexpr int64_t kCellsForACall = 64;
    Sizes first{};
    Sizes last{};
    int64_t rows = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      first[axis] = box.begin[axis];
      last[axis] = box.end[axis] - 1;
      rows *= axis < kLast ? box.end[axis] - box.begin[axis] : 1;
    }
    const int64_t start = in_block(first);
    if (const int64_t run = in_block(last) + 1 - start; run <= rows * (width(box) + kCellsForACall))
      return sum(next + start, run, now + start);
    each_row(box,
             [&](const Sizes& at) { sum(next + in_block(at), width(box), now + in_block(at)); });
  }

  const Stencil& stencil_;
  const Sweep& job_;
  const stencil::Grid& grid_;
  Box own_;
  std::array<bool, kAxes> continues_{};  // past the ends of an axis that wraps, with no ghosts
  Box held_{};
  Sizes strides_{};
  int64_t cells_ = 1;
  std::vector<i64> offsets_;
  std::vector<T> weights_;
};

template <class T>
void sweep_in_blocks(const Stencil& stencil, const Sizes& most, const Sweep& job) {
  constexpr int64_t kWorthATask = 1 << 21;
  Sizes counts{};
  Sizes sizes{};
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t size = job.box.end[axis] - job.box.begin[axis];
    sizes[axis] = ceil_div(size, ceil_div(size, most[axis]));
    counts[axis] = ceil_div(size, sizes[axis]);
  }
  const int64_t work = elements(sizes) * (job.steps + 1) * (std::ssize(stencil.taps) + 1);
  in_parallel(elements(counts), ceil_div(2 * kWorthATask, work), [&](Range blocks) {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      Box own{};
      for (int64_t axis = kLast, rest = block; axis >= 0; rest /= counts[axis--]) {
        own.begin[axis] = job.box.begin[axis] + rest % counts[axis] * sizes[axis];
        own.end[axis] = std::min(own.begin[axis] + sizes[axis], job.box.end[axis]);
      }
      CachedBlock<T>{stencil, job, own}.run();
    }
  });
}

Sizes with_halo(const Stencil& stencil, Sizes block, int64_t steps) {
  for (int axis = 0; axis < kAxes; ++axis)
    block[axis] += 2 * stencil.radius[axis] * (block[axis] < stencil.grid.size[axis] ? steps : 1);
  return block;
}

// Halves the axis where that adds the least halo, until two copies fit a second-level cache.
Sizes block_for(const Stencil& stencil, int64_t steps) {
  constexpr int64_t kBytes = 224 * KiB;
  constexpr double kCellsForARow = 48;
  Sizes block{};
  for (int axis = 0; axis < kAxes; ++axis)
    block[axis] = std::clamp<int64_t>(stencil.grid.size[axis], 1, kBytes);
  const auto waste = [&](int axis) {
    const auto halo = static_cast<double>(2 * steps * stencil.radius[axis]);
    return block[axis] == 1
               ? 1e9
               : (halo + (axis == kLast ? kCellsForARow : 0)) / static_cast<double>(block[axis]);
  };
  const auto bytes = [&] {
    double count = size_of(stencil.type);
    for (const int64_t size : with_halo(stencil, block, steps)) count *= static_cast<double>(size);
    return count;
  };
  while (bytes() > kBytes) {
    const int axis = std::ranges::min(std::array{0, 1, 2, 3}, {}, waste);
    if (waste(axis) > 1) break;
    block[axis] = ceil_div(block[axis], 2);
  }
  return block;
}

}  // namespace

// The copies to and from memory, which deeper blocks spread over more steps, against their halos.
CpuSweeps::CpuSweeps(const Stencil& stencil) {
  constexpr double kTapsForTheCopies = 24;
  constexpr int64_t kDeepest = 4096;
  double least = 1e300;
  for (int64_t steps = 1; steps <= std::min(stencil.steps, kDeepest); steps += ceil_div(steps, 4)) {
    const Sizes block = block_for(stencil, steps);
    const Sizes held = with_halo(stencil, block, steps);
    double growth = 1;
    for (int axis = 0; axis < kAxes; ++axis)
      growth *= static_cast<double>(held[axis]) / static_cast<double>(block[axis]);
    const double cost = growth * (static_cast<double>(stencil.taps.size()) +
                                  kTapsForTheCopies / static_cast<double>(steps));
    if (cost >= least) continue;
    least = cost;
    block_ = block;
    steps_ = steps;
  }
}

Sweeper CpuSweeps::sweeper(const Stencil& stencil) const {
  const auto sweep = stencil.type == Reg::f32 ? sweep_in_blocks<f32> : sweep_in_blocks<f64>;
  return [&stencil, sweep, block = block_](const Sweep& job, void*) { sweep(stencil, block, job); };
}

}  // namespace flowrun
