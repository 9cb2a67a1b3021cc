#pragma once

#include "runtime/engine/context.hpp"
#include "runtime/engine/later.hpp"
#include "runtime/engine/slot.hpp"

namespace flowrun {

// What each stage does to a segment's chunks on one device. It owns that device's slots, memory and
// kernels for one pass, and knows nothing of the flow graph that calls it. Several threads call it
// at once, each for a slot of its own. This class has what HostExecutor and DeviceExecutor share.
class Executor {
 public:
  Executor(const Executor&) = delete;
  virtual ~Executor() = default;

  std::span<Slot> slots() { return slots_; }
  const Segment& layout() const { return segment_; }
  Range chunk_bytes(const Slot& slot, size_t instance) const {
    return bytes_in(instance, slot.ranges.instances[instance]);
  }

  // Infers the chunk's ranges, and points its buffers to their memory.
  void locate(Slot& slot);
  virtual void point_buffers(Slot& slot);
  virtual void read(Slot& slot, const Later& later) = 0;
  virtual void compute(Slot& slot, const Later& later) = 0;
  // Puts the results that any order suits, and lists the others in `slot.ordered`.
  virtual void write(Slot& slot, const Later& later);
  // Once nothing reads the chunk's buffers any more, but for its ordered results.
  virtual void release(Slot&) {}

 protected:
  // Takes a part of a result, and its offset in the chunk.
  using TakePiece = std::function<void(int64_t, ConstBytes)>;

  // `first_row` is its first slot's in the trace.
  Executor(Context& context, const Segment& segment, int first_row, Memory device, Memory host);

  virtual Memory allocate(int64_t bytes) const = 0;
  virtual void launch(Slot& slot, const Kernel& kernel, const Launch& arguments) = 0;
  // Whether a result was left in its drain's tier, and so goes no further.
  virtual bool keep_result(Slot&, const Drain&, Range /*bytes*/, const u8* /*from*/) {
    return false;
  }
  virtual void copy_result(Slot& slot, size_t drain, const u8* from) = 0;
  virtual void take_in_pieces(Slot& slot, size_t drain, const TakePiece& take);

  const Value& value_of(size_t instance) const {
    return context_.graph.values[segment_.instances[instance].value];
  }
  bool has_kernels() const {
    return std::ranges::any_of(kernels_, [](const Kernel& kernel) { return kernel != nullptr; });
  }
  Range bytes_in(size_t instance, Range elements) const;
  bool is_large(int64_t bytes) const;
  u8* device_memory(size_t slot) const {
    return device_memory_.get() + segment_.resident_bytes + slot * segment_.unlent_slot_bytes();
  }
  int64_t status_bytes() const { return std::ssize(segment_.instances) * int64_t{sizeof(Status)}; }

  // Has `load` put these bytes of a source at that place, for each one that stays for the pass.
  void load_residents(const std::function<void(Source&, Range, u8*)>& load);
  // Brings some of a source's bytes into the slot's buffer for them, if its route has one.
  void fetch(Slot& slot, size_t instance, Range bytes, const Later& later);
  void launch_steps(Slot& slot);
  // Sets `slot.results`, and copies those that must leave their buffers.
  void collect_results(Slot& slot);
  // Once the chunk has been computed.
  int64_t produced_bytes(const Slot& slot, size_t drain) const;
  // Time on one of TBB's workers, and time on something of which there is one, such as a disk.
  void note_work(const Slot& slot, Stage stage, double begin) const;
  void note_span(const Slot& slot, Stage stage, double begin, double end) const;

  Context& context_;
  const Segment& segment_;
  Memory device_memory_;  // on the CPU, that is host memory too
  Memory host_memory_;
  std::vector<Kernel> own_kernels_;
  std::vector<Kernel>& kernels_;   // of each instance; a kept plan has them from its last run
  std::vector<Buffer> residents_;  // likewise
  std::vector<Slot> slots_;        // last, so that their lanes drain before anything is freed

 private:
  void renew_loans(Slot& slot) const;
  u8* host_buffer(const Slot& slot, size_t instance) const;
  const Status* statuses_of(const Slot& slot) const;
  void check_statuses(Slot& slot);
  void write_in_pieces(Slot& slot, size_t drain);
  Done timed(const Slot& slot, Stage stage, Done done) const;
};

}  // namespace flowrun
