#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <flowrun/hostcall.hpp>

#include "tests/hostcall/kernel_args.hpp"

namespace flowrun::hostcall::test {

/// Somewhere to run kernels.cu.
class Device {
 public:
  virtual ~Device() = default;

  virtual void connect(Service& service) = 0;
  /// Zeroed memory that both sides can reach, which lasts as long as the device.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void launch(const std::string& kernel, int blocks, int threads, const Args& args) = 0;
  /// False if the kernel trapped.
  virtual bool wait() = 0;
};

std::unique_ptr<Device> make_cpu_device();

/// Null if there is no GPU.
std::unique_ptr<Device> make_cuda_device();

/// Builds kernels.cu with NVRTC, from headers held in memory. Throws with the compiler's log.
std::string compile_kernels(int architecture);

}  // namespace flowrun::hostcall::test
