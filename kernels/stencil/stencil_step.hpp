#pragma once

#include "kernels/stencil/grid.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

struct Stencil {
  stencil::Grid grid;
  std::vector<stencil::Tap> taps;  // none has weight zero
  Range halo{};                    // frames before and after that one step reads, as offsets
  int64_t steps = 1;
};

// For a stream of real floats.
std::shared_ptr<Step> make_stencil_step(Builder& graph, const Stencil& stencil, const Stream& in);

}  // namespace flowrun
