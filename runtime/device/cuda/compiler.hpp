#pragma once

#include <string>

#include "runtime/device/code_cache.hpp"

namespace flowrun {

// Compiles a step's source, after the prelude, to machine code for a compute capability such as 90.
// Results are cached on disk. It needs NVRTC but no driver. `foreign` source gets the toolkit's
// headers in place of the prelude, and its errors are InputErrors. No source gives no code.
std::string compile_cuda(const std::string& source, int architecture, bool foreign = false,
                         const IsUsable& loads = {});

// Throws unless NVRTC is there and can compile for it.
void require_compiler_for(int architecture);

}  // namespace flowrun
