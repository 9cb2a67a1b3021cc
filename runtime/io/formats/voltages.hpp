// What DADA and GUPPI share: a telescope's samples, for each polarisation and channel.
#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun {

struct Voltages {
  DType dtype;
  int64_t polarisations;
  int64_t channels;
  bool channels_are_last = true;
  double seconds = 0;  // between frames; 0 if unknown
  std::optional<double> centre_mhz{};
  std::optional<double> bandwidth_mhz{};  // negative if the channels descend

  int64_t frame_bytes() const { return bytes_of(dtype, times(polarisations, channels)); }
  // An axis of one entry is left out, as by baseband.
  Header header(int64_t frames) const;
};

// Throws InputError for a size that has no dtype.
DType voltage_type(int64_t bits, bool is_complex);

}  // namespace flowrun
