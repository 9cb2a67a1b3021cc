#pragma once

#include "kernels/iir/iir_step.hpp"
#include "kernels/iir/section.hpp"

namespace flowrun {

// The true last state of each block, given those that the blocks' own rows would leave.
Stream chained(Builder& graph, const Stream& ends, const IirShape& shape,
               std::span<const Section> sections);

}  // namespace flowrun
