#pragma once

#include "runtime/device/pacer.hpp"
#include "runtime/device/step.hpp"

namespace flowrun {

// Launches a GPU's sums of so many taps a part of the outputs at a time, so that the run can stop
// between those.
inline void in_brief_pieces(const Launch& launch, Reg type, int64_t taps, const Kernel& kernel) {
  constexpr int64_t kProductsInAPiece = int64_t{1} << 37;
  constexpr double kSecondsForAProduct = 5e-13;
  const int64_t most = kProductsInAPiece / taps;
  Pacer pacer{launch.stream};
  for (Launch piece = launch; piece.out.begin < launch.out.end; piece.out.begin += most) {
    piece.out.data = launch.out.data + (piece.out.begin - launch.out.begin) * size_of(type);
    piece.out.end = std::min(piece.out.begin + most, launch.out.end);
    kernel(piece);
    pacer.launched(kSecondsForAProduct *
                   static_cast<double>((piece.out.end - piece.out.begin) * taps));
  }
}

}  // namespace flowrun
