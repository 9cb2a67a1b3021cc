#pragma once

#include "kernels/common/passband.hpp"

namespace flowrun {

// scipy.signal.firwin, with as many taps as the window has and this gain in the first passband.
std::vector<double> windowed_taps(const Passband& band, std::vector<double> window, double gain);

}  // namespace flowrun
