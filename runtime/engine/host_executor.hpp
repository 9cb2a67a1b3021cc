#pragma once

#include "runtime/engine/executor.hpp"

namespace flowrun {

// Runs a segment's chunks on the CPU, where a kernel has ended when its call returns.
class HostExecutor final : public Executor {
 public:
  HostExecutor(Context& context, const Segment& segment, int first_row);

  void point_buffers(Slot& slot) override;
  void read(Slot& slot, const Later& later) override;
  void compute(Slot& slot, const Later& later) override;
  void release(Slot& slot) override;

 private:
  // A slot borrows its `device` memory only from its read to its write.
  struct alignas(64) Workspace {
    std::atomic<bool> claimed = false;
  };

  void claim_workspace(Slot& slot);
  Memory allocate(int64_t bytes) const override { return allocate_host(bytes); }
  void launch(Slot&, const Kernel& kernel, const Launch& arguments) override { kernel(arguments); }
  void copy_result(Slot& slot, size_t drain, const u8* from) override;

  std::vector<Workspace> workspaces_;
};

}  // namespace flowrun
