#pragma once

#include <array>
#include <atomic>

#include "runtime/device/device.hpp"
#include "runtime/engine/mirror.hpp"
#include "runtime/engine/turn.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

// The room for one chunk in flight, and that chunk's state. Messages in the graph point to it.
struct alignas(64) Slot {
  enum Mark : std::uint8_t { started, uploaded, computed, downloaded };
  using Marks = std::array<std::unique_ptr<Event>, 4>;

  int row = 0;  // in the trace
  u8* device = nullptr;
  size_t workspace = 0;  // which one that is, on the CPU
  u8* host = nullptr;
  Marks marks;
  std::unique_ptr<Lane> lane;
  Marks other_marks;  // of the round before, if there are rounds
  std::unique_ptr<Lane> other_lane;
  int64_t round = 0;
  std::atomic<int> awaited = 0;  // of this round's upload and the last one's kernels

  // Set on admission.
  int64_t sequence = 0;  // among its device's chunks
  Range ticks;
  std::vector<Extent> lengths;

  ChunkRanges ranges;
  std::vector<Buffer> buffers;          // of each instance
  std::vector<Mirror::Parts> mirrored;  // likewise
  std::vector<Buffer> inputs;           // of each step in turn
  std::vector<Bytes> results;           // of each drain
  ChunkRanges earlier;                  // of the chunk before, if clips are counted
  Turn turn;
  std::vector<Memory> tiles;  // that the turn points to
  double since = 0;           // when the stage that it waits in began

  // Counts the parts of a stage that are still running. Whoever ends the last one moves on.
  std::atomic<int> pending = 0;
  bool arrive() { return --pending == 0; }
};

}  // namespace flowrun
