#pragma once

#include <array>
#include <atomic>

#include "runtime/device/device.hpp"
#include "runtime/engine/ordered_result.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

// The room for one chunk in flight, and that chunk's state. An Executor owns it, and it is the
// message that the flow graph carries. Only the stage that has that message may touch it, so it
// needs no lock.
struct alignas(64) Slot {
  enum Mark : std::uint8_t { started, uploaded, computed, downloaded };
  using Marks = std::array<std::unique_ptr<Event>, 4>;

  // Bytes of an instance that must come from its source, since the GPU doesn't hold them.
  struct Upload {
    size_t instance;
    Range bytes;
  };

  int row = 0;  // in the trace
  u8* device = nullptr;
  size_t workspace = 0;  // which one that is, on the CPU
  u8* host = nullptr;
  std::vector<Memory> loans;
  Marks marks;
  std::unique_ptr<Lane> lane;

  // Set on admission.
  int64_t sequence = 0;  // among its device's chunks
  Range ticks;
  std::vector<Extent> lengths;

  ChunkRanges ranges;
  std::vector<Buffer> buffers;    // of each instance
  std::vector<u8*> host_buffers;  // likewise, if it has one
  std::vector<Buffer> inputs;     // of each step in turn
  std::vector<Bytes> results;     // of each drain
  ChunkRanges earlier;            // of the chunk before, if clips are counted
  std::vector<Upload> uploads;
  std::vector<DeviceCopy> from_tiers;
  std::vector<TierAccess::Claim> claims;
  OrderedResult ordered;
  std::vector<Memory> tiles;  // that the result points to
  double since = 0;           // when its kernels were enqueued

  // Counts the parts of a stage that are still running. Whoever ends the last one moves on.
  std::atomic<int> pending = 0;
  bool arrive() { return --pending == 0; }
};

}  // namespace flowrun
