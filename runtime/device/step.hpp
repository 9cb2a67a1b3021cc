#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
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
  void* stream;                                  // a cudaStream_t on a GPU
  std::span<const std::shared_ptr<u8>> loans{};  // the chunk's buffers that a step may keep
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
  // `scalars` become those of each `Call`.
  virtual CudaFunction function(const std::string& name,
                                std::span<const u64> scalars = {}) const = 0;
  // The function as a whole kernel, with an item for each element of its result.
  Kernel per_element(const std::string& name, std::span<const u64> scalars = {}) const {
    return [own = function(name, scalars)](const Launch& launch) {
      own(launch, launch.out.end - launch.out.begin);
    };
  }
  virtual RawCudaFunction raw_function(const std::string& name, LaunchStyle style) const = 0;
  // Gives the module's <flowrun/stdio.cuh> a channel to the service.
  virtual void connect(hostcall::Service& service) const = 0;
};

// Serves a step's kernels from the host, from before the first pass until after the last.
class HostService {
 public:
  virtual ~HostService() = default;
  // `fail` may be called on any thread until `finish` returns.
  virtual void start(std::function<void(std::exception_ptr)> fail) = 0;
  // The job is stopping, so no kernel may wait any longer.
  virtual void abort() = 0;
  virtual void finish() = 0;

  Footprint memory;
};

// On which threads a step is called.
enum class Calls : std::uint8_t {
  on_workers,
  blocking,       // on threads of its own, since it may wait
  per_processor,  // likewise, but only one for each GPU, or for each worker of the CPU
  ordered,        // likewise, and for one chunk at a time, in order, its work on the GPU included
};

// Zero leaves the choice to the device.
struct Tuning {
  int threads_per_block = 0;
  int items_per_thread = 0;
};

// The ways to cut a step's result into chunks. A granule is the least that one launch makes.

// A chunk has as many granules as suit the device.
struct Streaming {};

// A chunk is one granule, whose kernel is long and narrow, so several run side by side on a GPU.
struct OnePerChunk {
  int in_flight;
};

// A chunk is one granule that takes much of the memory, and the CPU's kernel uses every core.
struct LargeTiles {
  int in_flight;
  // The launches that build one tile. With several, the step's inputs, unless resident, lead only
  // to it and bring a new frame for each: tile t reads frame t * rounds + round.
  int64_t rounds = 1;
};

// What the planner goes by. None of it changes a result.
struct CostHints {
  double cost = 1;                // of one output element on the CPU, in float32 additions
  int64_t worthwhile = 0;         // output elements in a chunk, below which it loses speed
  double cuda_start_seconds = 0;  // to load its libraries
  bool reads_through = false;     // once, in order, and unharmed if the values change meanwhile
  bool shares_columns = false;    // its CPU kernel shares out wide rows among the cores itself
};

// What a step may need if it calls the user's own code.
struct UserCode {
  bool foreign = false;  // it is compiled without the prelude, and blamed if the GPU faults
  Calls calls = Calls::on_workers;
  bool has_effects = false;  // or keeps state; only sinks and stores then read it, each frame once
  bool borrows_inputs = false;    // it may write to or keep those that are among the launch's loans
  bool brings_framework = false;  // which wants a GPU if there is one, and much of its memory
  int64_t reserve = 0;            // GPU memory that each call allocates for itself
  std::shared_ptr<HostService> service{};
};

// A pure function from some buffers to one, so any range of it can be computed at any time. An op
// makes it, a Value of the graph owns it, and it doesn't change after that: any thread may ask it
// for a kernel. `capacity` is the most output elements that one launch will ask for.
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

  template <class Chunking>
  bool is() const {
    return std::holds_alternative<Chunking>(chunking);
  }
  // Whether any range of it may be computed again, or left out.
  bool is_pure() const { return !user.has_effects; }
  int64_t rounds() const { return is<LargeTiles>() ? std::get<LargeTiles>(chunking).rounds : 1; }

  std::vector<Input> inputs;
  int64_t granule = 1;    // output ranges start on multiples of this
  int measured = -1;      // a length that the kernel needs, if any
  bool reports = false;   // it writes to its Status
  bool variable = false;  // it makes only the first Status::produced elements of its range
  std::variant<Streaming, OnePerChunk, LargeTiles> chunking;
  CostHints hints;
  UserCode user;
};

}  // namespace flowrun
