#pragma once

#include <memory>
#include <string>
#include <vector>

namespace flowrun {

// The machine, the compiler and its options, for keys.
std::string host_compiler();

// The files that it includes for this source; none if there is no compiler or it refuses.
std::vector<std::string> host_headers(const std::string& source);

// Compiles C++ with $CXX, or else c++, and loads it. The code is cached on disk, but each call
// loads a copy with variables of its own. Gives a handle for dlsym. Throws InputError.
std::shared_ptr<void> compile_and_load(const std::string& source);

}  // namespace flowrun
