#pragma once

#include <flowrun/plugin.h>

#include <functional>

namespace flowrun {

using Chunk = flowrun_chunk;

/// An op made of lambdas. It follows the rules of <flowrun/plugin.h>, but fails by throwing.
struct Operation {
  enum class Memory { host, device };

  std::function<void(const Chunk&)> run;
  Memory memory = Memory::host;
  unsigned flags = 0;   ///< flowrun_flags
  int64_t reserve = 0;  ///< GPU memory that each call allocates for itself
  std::function<void(const flowrun_node&, flowrun_shape&)> shape{};
  std::function<size_t(const flowrun_node&, int64_t frames)> workspace{};
  std::function<void*(const flowrun_node&)> open{};
  std::function<void(void* state)> close{};
};

}  // namespace flowrun
