#pragma once

#include <vector>

#include "runtime/job/keys.hpp"

namespace flowrun {

// scipy.signal.get_window: a name, or a list of a name and its parameter.
std::vector<double> periodic_window(const Field& spec, int64_t size);

// scipy.signal.firwin(size, cutoff), where a cutoff of 1 is the Nyquist frequency.
std::vector<double> lowpass_taps(int64_t size, double cutoff);

}  // namespace flowrun
