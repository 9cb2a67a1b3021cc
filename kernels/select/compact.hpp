#pragma once

#include "runtime/base/buffer.hpp"

namespace flowrun {

// Copies the frames whose mask is set to the front of `out`, which has room for all of them.
// Returns how many there are.
i64 compact(u8* out, const u8* in, const b8* mask, i64 frames, i64 frame_bytes);

}  // namespace flowrun
