#pragma once

#include <array>
#include <vector>

#include "kernels/common/grid.hpp"
#include "runtime/device/step.hpp"
#include "runtime/expr/operators.hpp"

namespace flowrun {

using Sizes = std::array<int64_t, stencil::kAxes>;

struct Stencil {
  stencil::Grid grid;                // the size of its first axis may be a guess
  int first_axis;                    // the one that the stream's frames lie along
  std::vector<stencil::Tap> taps{};  // none has weight zero
  Sizes radius{};
  int64_t steps = 1;
  Reg type = Reg::f32;

  // What `count` steps of a box depend on.
  stencil::Box grown(stencil::Box box, const stencil::Grid& within, int64_t count) const {
    for (int axis = 0; axis < stencil::kAxes; ++axis) {
      box.begin[axis] = std::max<int64_t>(0, box.begin[axis] - count * radius[axis]);
      box.end[axis] = std::min(within.size[axis], box.end[axis] + count * radius[axis]);
    }
    return box;
  }
};

// Each device takes as many steps at a time as its fastest memory has room for. Every way sums the
// same products in the same order, and so gives the same bits.
using Sweeper = std::function<void(const stencil::Sweep&, void* stream)>;

class CpuSweeps {
 public:
  explicit CpuSweeps(const Stencil& stencil);

  int64_t most_steps() const { return steps_; }
  // The stencil must outlive it. A large box is shared among the cores.
  Sweeper sweeper(const Stencil& stencil) const;

 private:
  Sizes block_{};  // without its halo
  int64_t steps_ = 1;
};

class CudaSweeps {
 public:
  explicit CudaSweeps(const Stencil& stencil);

  int64_t most_steps() const { return steps_; }
  std::string source(const Stencil& stencil) const;
  Sweeper sweeper(const Stencil& stencil, const Module& module) const;

 private:
  Sizes tile() const { return {1, planes_, warps_ * rows_, 32 * columns_}; }

  // The warps of a block, and each thread's patch.
  int64_t warps_ = 8, planes_ = 1, rows_ = 1, columns_ = 1;
  int64_t steps_ = 1;
};

}  // namespace flowrun
