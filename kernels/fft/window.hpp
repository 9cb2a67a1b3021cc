#pragma once

#include <vector>

#include "runtime/job/keys.hpp"

namespace flowrun {

// scipy.signal.get_window: a name, or a list of a name and its parameter.
std::vector<double> periodic_window(const Field& spec, int64_t size);

// The same with `fftbins=False`, for designing filters.
std::vector<double> symmetric_window(const std::string& name, int64_t size, double parameter = 0);

}  // namespace flowrun
