#pragma once

#include <string>

namespace flowrun {

// Compiles a step's source, after the prelude, to machine code for a compute capability such as 90.
// Results are cached on disk. It needs NVRTC but no driver.
std::string compile_cuda(const std::string& source, int architecture);

}  // namespace flowrun
