#pragma once

#include "runtime/engine/context.hpp"
#include "runtime/engine/slot.hpp"

namespace flowrun {

// A segment's memory and kernels, and what each stage does to a chunk. It knows nothing of the flow
// graph that calls it. `Later` gives a Done for each part of a stage that ends on another thread.
class ChunkWork {
 public:
  using Later = std::function<Done()>;

  // A part of a source's range that fits one staging piece.
  struct Piece {
    Slot* slot;
    int instance;
    Range bytes;
  };

  // With no `gpu`, the segment is on the CPU.
  ChunkWork(Context& context, const Segment& segment, Gpu* gpu, int first_row);

  std::span<Slot> slots() { return slots_; }
  const Segment& layout() const { return segment_; }
  Gpu* gpu() const { return gpu_; }

  void read(Slot& slot, const Later& later);
  // Enqueues the copies of what `read` fetched, and lists the pieces that are still to be staged.
  std::vector<Piece> upload(Slot& slot);
  void stage(const Piece& piece);
  // On a GPU this only enqueues, the download included, and the slot's last mark tells the end.
  void compute(Slot& slot);
  void await_kernels(const Slot& slot) const;
  bool has_more_rounds(const Slot& slot) const { return slot.round + 1 < segment_.rounds; }
  // After `compute`; `read` follows.
  void next_round(Slot& slot);
  // Puts the results that go directly, and lists the others in the slot's turn.
  void write(Slot& slot, const Later& later);
  void release_workspace(const Slot& slot);

 private:
  // On the CPU, a slot borrows its `device` memory only from its read to its write.
  struct alignas(64) Workspace {
    std::atomic<bool> claimed = false;
  };

  const Value& value_of(size_t instance) const {
    return context_.graph.values[segment_.instances[instance].value];
  }
  Range bytes_in(size_t instance, Range elements) const;
  bool is_large(Range bytes) const;
  u8* host_buffer(const Slot& slot, size_t instance) const;
  void prepare_kernels();
  void load_residents();
  void claim_workspace(Slot& slot);
  void narrow_to_round(Slot& slot) const;
  void point_buffers(Slot& slot) const;
  bool find_in_mirror(Slot& slot, size_t instance, Range bytes) const;
  void copy_mirrored(Slot& slot) const;
  void release_mirrored(Slot& slot) const;
  void launch_steps(Slot& slot);
  void download(Slot& slot);
  void mark(Slot& slot, Slot::Mark which) const;
  void meter_gpu(const Slot& slot, const Slot::Marks& marks);
  const Status* statuses_of(const Slot& slot) const;
  int64_t produced_bytes(const Slot& slot, size_t drain) const;
  void check_statuses(Slot& slot);
  void scatter(Slot& slot, size_t drain);
  void note(const Slot& slot, Stage stage, double begin, double end, bool on_worker) const;
  Done timed(const Slot& slot, Stage stage, Done done) const;

  Context& context_;
  const Segment& segment_;
  Gpu* gpu_;
  bool on_gpu_ = gpu_ != nullptr;
  Memory device_memory_;
  Memory host_memory_;
  std::vector<Workspace> workspaces_;
  std::vector<Kernel> kernels_;
  std::vector<Buffer> residents_;
  std::unique_ptr<Event> origin_;
  double origin_time_ = 0;
  std::vector<Slot> slots_;  // last, so that their lanes drain before anything is freed
};

}  // namespace flowrun
