#pragma once

#include <vector>

#include "runtime/io/input_file.hpp"

namespace flowrun {

// Every file that the host's compiler or NVRTC may include for this source. Which of them will
// compile it isn't known yet when a job is compared with its checkpoint.
std::vector<InputFile> headers_of(const std::string& source);

}  // namespace flowrun
