#pragma once

#include <flowrun/function.hpp>

#include "kernels/common/halo.hpp"
#include "runtime/io/file.hpp"

namespace flowrun {

// A node's function, and what is known of it. The node's steps share it, in the jobs that run
// first as in the real one.
struct NodeFunction {
  Function function;
  std::string label;
  std::string arrays;
  std::optional<int64_t> batch;
  Halo halo;
  UserCode user;
  std::optional<DType> dtype;  // of its results
  std::optional<Shape> frame;

  // An ordered function sees each frame once, so what it made for an earlier job is kept here.
  std::optional<StoreSpace> scratch{};
  File recording{};
  int64_t recorded_frames = 0;
};

// Calls the function for every batch. A `dtype` or `frame` that is still unknown is the input's.
Stream applied(const Node& node, const std::shared_ptr<NodeFunction>& function);

// Calls it for the first batch, in a job of its own, to find them. Without frames it finds nothing.
void find_result_type(const Node& node, const std::shared_ptr<NodeFunction>& function);

}  // namespace flowrun
