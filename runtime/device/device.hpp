#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/device/decode/tasks.hpp"
#include "runtime/device/device_copy.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/device/speeds.hpp"
#include "runtime/device/step.hpp"

namespace flowrun {

// A point in a lane's work. One that was never recorded is done.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool done() = 0;
  // Between two timed events that are done.
  virtual double seconds_since(const Event& earlier) const = 0;
};

// A queue of work that runs in order. Destroying it waits for that work. Any thread may add to it.
class Lane {
 public:
  virtual ~Lane() = default;
  // Either side may be on the host or the device.
  virtual void copy(u8* to, const u8* from, int64_t bytes) = 0;
  virtual void copy_within(std::span<const DeviceCopy> copies) = 0;
  virtual void zero(u8* data, int64_t bytes) = 0;
  // What `launch` points to must last until the work is done.
  virtual void launch(const Kernel& kernel, Launch launch) = 0;
  virtual void decode(const decoders::Decompressions& work) = 0;
  virtual void decode(const decoders::Rearrangements& work) = 0;
  virtual void record(Event& event) = 0;
};

// A processor with memory of its own. The CPU needs none of this: it calls kernels directly.
class Accelerator {
 public:
  virtual ~Accelerator() = default;
  virtual int64_t free_memory() = 0;
  virtual Memory allocate(int64_t bytes) = 0;
  // Host memory that the device can copy asynchronously, and that kernels can address.
  virtual Memory allocate_pinned(int64_t bytes) = 0;
  // The cores that feed it fastest; none if all that this thread may use are alike.
  virtual std::vector<int> near_cores() const = 0;
  virtual std::unique_ptr<Lane> make_lane() = 0;
  virtual std::unique_ptr<Event> make_event(bool timed) = 0;
  virtual Kernel prepare(const Step& step, int64_t capacity, Tuning tuning) = 0;
};

// The accelerators of a machine. Nothing touches the driver until a method is called.
class Platform {
 public:
  virtual ~Platform() = default;
  // If there are none, `absence` is set to the reason.
  virtual int count(std::string& absence) const = 0;
  virtual std::string describe(int ordinal) const = 0;
  // Whether this process, through any library, has paid for that GPU's start. It starts nothing.
  virtual bool is_started(int /*ordinal*/) const { return false; }
  virtual std::optional<GpuPeaks> peaks(int /*ordinal*/) const { return std::nullopt; }
  // Throws Error unless kernels can be made for it.
  virtual void require_kernels(int /*ordinal*/) const {}
  // Whether its memory is the host's.
  virtual bool is_integrated(int /*ordinal*/) const { return false; }
  virtual std::unique_ptr<Accelerator> open(int ordinal) const = 0;

  // For a host program's arrays.
  virtual bool is_pinned(const u8* /*data*/) const { return false; }
  // The GPU that holds `data`, once its default stream has finished with it; none if no GPU does.
  virtual std::optional<int> await_owner(const u8* /*data*/) const { return std::nullopt; }
  virtual void copy(u8* to, const u8* from, int64_t bytes) const { std::copy_n(from, bytes, to); }
};

const Platform& cuda_platform();

}  // namespace flowrun
