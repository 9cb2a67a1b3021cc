#pragma once

#include <array>

#include "runtime/plan/builder.hpp"

namespace flowrun {

// For steps that compute their input's expression themselves, in blocks of `block` elements.

// `in`, put in a buffer first if its loads don't repeat with each block.
inline Stream fusable(Builder& graph, const Stream& in, int64_t block) {
  const Program program{std::array{in.value.re, in.value.im}};
  const auto repeats = [&](const Input& input) {
    return input.reach.resident() || block % input.reach.out_period == 0;
  };
  return std::ranges::all_of(program.inputs, repeats) ? in : graph.materialize(in);
}

// The inputs of such a step, given those of the expression and the step's reach in blocks.
inline std::vector<Input> through_blocks(std::vector<Input> inputs, int64_t block, Reach blocks) {
  for (Input& input : inputs) {
    const Reach own = input.reach;
    if (own.resident()) continue;
    const int64_t stride = times(block / own.out_period, own.in_period);
    input.reach = {blocks.out_period, times(blocks.in_period, stride),
                   blocks.begin * stride + own.begin,
                   times(blocks.end, stride) + own.end - own.in_period, blocks.gradual};
  }
  return inputs;
}

}  // namespace flowrun
