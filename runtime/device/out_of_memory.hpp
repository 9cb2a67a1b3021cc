#pragma once

#include <flowrun/errors.hpp>

namespace flowrun {

// A GPU lacks memory that was free when the job was planned. Unlike a fault, that leaves it usable.
struct GpuMemoryTaken : DeviceError {
  using DeviceError::DeviceError;
};

}  // namespace flowrun
