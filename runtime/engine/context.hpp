#pragma once

#include "runtime/device/budget.hpp"
#include "runtime/engine/completion.hpp"
#include "runtime/engine/failure.hpp"
#include "runtime/engine/meters.hpp"
#include "runtime/engine/staging.hpp"
#include "runtime/io/disk.hpp"
#include "runtime/job/settings.hpp"

namespace flowrun {

// What the segments of one run share.
struct Context {
  const Graph& graph;
  const Settings& settings;
  Failure& failure;
  Meters& meters;
  Trace* trace;

  // Present if the plan uses them.
  Accelerator* gpu = nullptr;
  std::unique_ptr<Staging> staging{};
  std::unique_ptr<Completion> completion{};
  std::unique_ptr<Disk> disk{};
};

}  // namespace flowrun
