#pragma once

#include "runtime/engine/failure.hpp"
#include "runtime/engine/gpus.hpp"
#include "runtime/engine/meters.hpp"
#include "runtime/engine/ordered_result.hpp"
#include "runtime/io/disk.hpp"

namespace flowrun {

class Exchange;

// What the segments of one run share. The run owns it, and all threads read it.
struct Context {
  const Graph& graph;
  const Settings& settings;
  Failure& failure;
  Meters& meters;
  Trace* trace;
  StoreSpace space;
  std::vector<Delivery> deliveries{};  // of each output

  // Present if the plan uses them.
  std::vector<Gpu> gpus{};
  std::unique_ptr<Disk> disk{};
  Exchange* exchange = nullptr;
  Kernels* kept_kernels = nullptr;
};

}  // namespace flowrun
