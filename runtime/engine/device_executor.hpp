#pragma once

#include "runtime/engine/executor.hpp"

namespace flowrun {

// Runs a segment's chunks on a GPU. Each slot has a lane, and `upload` and `compute` only enqueue
// work on that. The GPU's Completion thread tells when a chunk's results are back on the host.
class DeviceExecutor final : public Executor {
 public:
  // A part of a source's range that fits one of Staging's buffers.
  struct Piece {
    Slot* slot;
    size_t instance;
    Range bytes;
  };

  DeviceExecutor(Context& context, const Segment& segment, int first_row, Gpu& gpu);

  Gpu& gpu() const { return gpu_; }

  void read(Slot& slot, const Later& later) override;
  // Enqueues the copies of what `read` fetched. Returns the pieces that are still to be read and
  // uploaded, which several threads may share.
  std::vector<Piece> upload(Slot& slot);
  void upload_piece(const Piece& piece);
  void compute(Slot& slot, const Later& later) override {
    enqueue(slot);
    await_results(slot, later);
  }
  // The kernels, and the download.
  void enqueue(Slot& slot);
  void await_results(Slot& slot, const Later& later);
  void write(Slot& slot, const Later& later) override;
  // Notes the times between marks that are done.
  void meter(const Slot& slot, const Slot::Marks& marks);

 private:
  void prepare_kernels();
  void upload_resident(Source& source, Range bytes, u8* to);
  Memory allocate(int64_t bytes) const override { return gpu_.device->allocate(bytes); }
  void launch(Slot& slot, const Kernel& kernel, const Launch& arguments) override {
    slot.lane->launch(kernel, arguments);
  }
  void keep_uploads(Slot& slot) const;
  bool keep_result(Slot& slot, const Drain& drain, Range bytes, const u8* from) override;
  void copy_result(Slot& slot, size_t drain, const u8* from) override;
  void take_in_pieces(Slot& slot, size_t drain, const TakePiece& take) override;
  void mark(Slot& slot, Slot::Mark which) const;

  Gpu& gpu_;
  std::unique_ptr<Event> origin_;  // ties the GPU's clock to the host's
  double origin_time_ = 0;
};

}  // namespace flowrun
