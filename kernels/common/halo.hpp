#pragma once

#include "kernels/common/grid.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// The frames that a step reads around its own.
struct Halo {
  int64_t before = 0;
  int64_t after = 0;
  stencil::Boundary boundary = stencil::Boundary::constant;

  int64_t frames() const { return before + after; }
};

// The key `halo`, as [before, after].
Halo halo_sides(const Args& args);

Key boundary_key();
stencil::Boundary boundary_of(const Args& args);

Key steps_key(std::string help);
int64_t steps_of(const Args& args);

// np.pad along axis 0. An empty stream stays empty.
Stream with_halo(Builder& graph, const Stream& in, const Halo& halo);

}  // namespace flowrun
