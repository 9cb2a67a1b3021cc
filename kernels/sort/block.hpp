// What the sort's kernels take, on both devices. NVRTC compiles this file too, so it includes
// nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "kernels/common/coding.hpp"
#endif

namespace flowrun::sort {

// One sort of `count` frames, of which those at the ranks [skip, skip + take) are wanted.
struct Block {
  const u8* in;
  u8* out;
  i64 count, skip, take;
};

// The parameter of the GPU's kernels.
struct DeviceBlock {
  Block block;
  void* keys;
  u32* places;  // none if the keys are the frames
};

}  // namespace flowrun::sort
