#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/buffer.hpp"
#include "runtime/expr/program.hpp"

namespace flowrun {

namespace hostcall {
class Service;
}

enum class Place : std::uint8_t { cpu, cuda };

struct Footprint {
  int64_t device = 0;
  int64_t host = 0;

  bool operator==(const Footprint&) const = default;
};

// As a number of bytes. It leaves room to add and to scale.
inline constexpr int64_t kNoLimit = int64_t{1} << 56;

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

// The same for a function whose one parameter is something else.
using RawCudaFunction = std::function<void(void* parameter, int64_t items, void* stream)>;

struct LaunchStyle {
  bool loops = true;  // if not, it gets a thread for every item, however many
  int shared_bytes = 0;
  int threads = 0;  // in a block, if the function depends on that; tuning then doesn't apply
};

// A step's compiled `cuda_source`.
class Module {
 public:
  virtual ~Module() = default;
  virtual int gpu() const = 0;  // the ordinal of the one that it was loaded for
  virtual CudaFunction function(const std::string& name) const = 0;
  // The function as a whole kernel, with an item for each element of its result.
  Kernel per_element(const std::string& name) const {
    return [own = function(name)](const Launch& launch) {
      own(launch, launch.out.end - launch.out.begin);
    };
  }
  virtual RawCudaFunction raw_function(const std::string& name, LaunchStyle style) const = 0;
  // Gives the module's <flowrun/stdio.cuh> a channel to the service.
  virtual void connect(hostcall::Service& service) const = 0;
};

// Serves a step's kernels from the host, from before the first pass until after the last.
class Companion {
 public:
  virtual ~Companion() = default;
  // `fail` may be called on any thread until `finish` returns.
  virtual void start(std::function<void(std::exception_ptr)> fail) = 0;
  // The job is stopping, so no kernel may wait any longer.
  virtual void abort() = 0;
  virtual void finish() = 0;

  Footprint memory;
};

// How a step is called. Unless it is pure, it sees each frame once: only sinks and stores read it.
enum class Calls : std::uint8_t {
  pure,
  blocking,  // on threads of its own, since it has effects or waits
  in_turn,   // likewise, and for one chunk at a time, in order, its work on the GPU included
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
  int measured = -1;      // a length that the kernel needs, if any
  int64_t granule = 1;    // output ranges start on multiples of this
  double cost = 1;        // of one output element on the CPU, in float32 additions
  bool reports = false;   // it writes to its Status
  bool variable = false;  // it makes only the first Status::produced elements of its range
  int alone = 0;          // if set, a chunk is always one granule, and this many of them fill a GPU
  int bulky = 0;          // likewise on both devices, and its CPU kernel uses every core
  bool shares_columns = false;  // its CPU kernel shares out wide rows among the cores itself
  // A bulky step may build its granule in several launches. Its inputs, unless resident, then lead
  // only to it and bring a new frame for each: granule g reads frame g * rounds + round.
  int64_t rounds = 1;
  int64_t worthwhile = 0;         // output elements in a chunk, below which it loses speed
  double cuda_start_seconds = 0;  // to load its libraries

  // For the user's own code.
  bool foreign = false;  // it is compiled without the prelude, and blamed if the GPU faults
  Calls calls = Calls::pure;
  int64_t reserve = 0;  // GPU memory that each call allocates for itself
  std::shared_ptr<Companion> companion;
};

}  // namespace flowrun
