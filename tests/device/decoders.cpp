#include <cstring>
#include <memory>

#include "runtime/device/decode/kernels.cuh"
#include "tests/device/warp.hpp"

namespace flowrun::decoders {

void emulate(const Decompressions& work) {
  with_decoder(work.format, [&]<class Decoder>(Decoder*) {
    const auto shared = std::make_unique<Decoder>();
    for (u32 warp = 0; warp < work.count; ++warp) {
      std::memset(static_cast<void*>(shared.get()), 0xa5, sizeof(Decoder));
      on_a_warp([&] { run_warp(work, warp, *shared); });
    }
  });
}

void emulate(const Rearrangements& work) {
  for (u32 warp = 0; warp < work.count * work.warps_each; ++warp)
    on_a_warp([&] { run_warp(work, warp); });
}

}  // namespace flowrun::decoders
