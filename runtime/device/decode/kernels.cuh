// What one warp does in each of the decoders' kernels.
#pragma once

#include "runtime/device/decode/deflate.cuh"
#include "runtime/device/decode/lz4.cuh"
#include "runtime/device/decode/rearrange.cuh"
#include "runtime/device/decode/zstd.cuh"

namespace flowrun::decoders {

struct Copier {
  FLOWRUN_WARP static bool decode(const Decompression& task) {
    copy_forward(global(task.to), global(task.from), task.to_bytes);
    return true;
  }
};

// Calls `action` with a null pointer to the format's decoder.
template <class Action>
void with_decoder(Format format, Action action) {
  if (format == Format::copy) action(static_cast<Copier*>(nullptr));
  if (format == Format::lz4) action(static_cast<Lz4Decoder*>(nullptr));
  if (format == Format::zstd) action(static_cast<ZstdDecoder*>(nullptr));
  if (format == Format::deflate) action(static_cast<DeflateDecoder*>(nullptr));
}

// There is a warp for each task. `decoder` is its own shared memory, and may hold anything.
template <class Decoder>
FLOWRUN_WARP void run_warp(const Decompressions& work, u32 warp, Decoder& decoder) {
  const Decompression task = work.tasks[warp];
  if (task.format != work.format) return;
  if (!decoder.decode(task) && own_lane() == 0) set_bits(work.rejected[task.tile], 1);
}

FLOWRUN_WARP void run_warp(const Rearrangements& work, u32 warp) {
  if (warp >= work.count * work.warps_each) return;
  rearrange(work.tasks[warp / work.warps_each],
            {warp % work.warps_each * kLanes + own_lane(), work.warps_each * kLanes});
}

}  // namespace flowrun::decoders
