#pragma once

#include "runtime/io/codecs/task_batch.hpp"

namespace flowrun {

// Decodes single tiles with a device's kernels. Each buffer lies between guards, and a change to
// those aborts the program. On the test device, AddressSanitizer also forbids reading them.
class DecodeRig {
 public:
  using Data = std::vector<u8>;

  DecodeRig(Accelerator& device, int64_t largest_tile);

  // Nothing if the tile is left to the CPU. `skew` misaligns the stored bytes.
  std::optional<Data> decode(CodecChain chain, ConstBytes stored, int64_t tile_bytes, int skew = 0);
  // A stream with no framing and no checksum.
  std::optional<Data> decode(decoders::Format format, ConstBytes stored, int64_t bytes,
                             int skew = 0);

 private:
  using List = std::function<std::optional<TileTasks>(const TileTasks::Memory&)>;

  std::optional<Data> run(ConstBytes stored, int64_t tile_bytes, int skew, const List& list);

  TaskBatch::Capacity capacity_;
  int64_t bytes_;
  Memory host_;
  Memory device_;
  std::unique_ptr<Event> finished_;
  std::unique_ptr<Lane> lane_;
};

}  // namespace flowrun
