#pragma once

#include <cstdint>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace flowrun {

/// What a node gives. For a `write`, that is what it is given, in its `dtype` if it has one.
struct NodeType {
  std::string op;
  std::string name;   ///< empty if it has none
  std::string dtype;  ///< or "record" or "ragged", whose shapes are of whole records
  std::vector<std::int64_t> shape{};  ///< a length that depends on the data is -1
};

/// How a job would run.
struct JobPlan {
  std::vector<NodeType> nodes;  ///< in the job's order
  int passes;
  std::int64_t device_bytes;
  std::int64_t host_bytes;  ///< less what is kept between segments, which takes what the cap leaves
  std::string text;         ///< as `flowrun plan` prints it
};

}  // namespace flowrun
#pragma GCC visibility pop
