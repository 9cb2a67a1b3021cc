#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/buffer.hpp"
#include "runtime/expr/program.hpp"

namespace flowrun {

enum class Place : std::uint8_t { cpu, cuda };

// One step's work on one chunk. Every pointer is valid on the step's device.
struct Launch {
  std::span<const Buffer> in;
  Buffer out;
  i64 frames;  // in the step's `measured` length; until that is final, more than the chunk reads
  i64 fresh;   // outputs before this one were also computed for an earlier chunk
  u8* work;
  Status* status;
  void* stream;  // a cudaStream_t on a GPU
};

// Enqueues a step's work; on the CPU, does it. Several threads may call one kernel at once.
using Kernel = std::function<void(const Launch&)>;

// Launches a `__global__` function with enough threads for `items`. The function takes one
// `Call` (device/cuda/call.cuh), and loops over what one thread each doesn't cover.
using CudaFunction = std::function<void(const Launch&, int64_t items)>;

// A step's compiled `cuda_source`.
class Module {
 public:
  virtual ~Module() = default;
  virtual CudaFunction function(const std::string& name) const = 0;
};

// Zero leaves the choice to the device.
struct Tuning {
  int threads_per_block = 0;
  int items_per_thread = 0;
};

// A pure function from some buffers to one, so any range of it can be computed at any time.
// `capacity` is the most output elements that one launch will ask for.
class Step {
 public:
  virtual ~Step() = default;

  virtual int64_t workspace(int64_t /*capacity*/, Place) const { return 0; }
  virtual Kernel cpu_kernel(int64_t capacity) const = 0;
  virtual std::string cuda_source() const = 0;
  // The kernel keeps what it needs of `module` alive.
  virtual Kernel cuda_kernel(const Module& module, int64_t capacity) const = 0;
  // Loads libraries that `cuda_kernel` will need. It runs while the GPU starts.
  virtual void preload() const {}

  std::vector<Input> inputs;
  int measured = -1;              // a length that the kernel needs, if any
  int64_t granule = 1;            // output ranges start on multiples of this
  double cost = 1;                // of one output element on the CPU, in float32 additions
  bool reports = false;           // it writes to its Status
  bool variable = false;          // it makes only the first Status::produced elements of its range
  double cuda_start_seconds = 0;  // to load its libraries
};

}  // namespace flowrun
