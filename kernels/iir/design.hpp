#pragma once

#include "kernels/common/passband.hpp"
#include "kernels/iir/section.hpp"

namespace flowrun {

// The filter of scipy.signal.butter. Its gain is spread over the sections.
std::vector<Section> butterworth(int order, const Passband& band);

// scipy.signal.iirnotch, at a fraction of the Nyquist frequency.
Section notch(double frequency, double quality);

}  // namespace flowrun
