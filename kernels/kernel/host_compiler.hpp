#pragma once

#include <memory>
#include <string>

namespace flowrun {

// Compiles C++ with $CXX, or else c++, and loads it. The code is cached on disk, but each call
// loads a copy with variables of its own. Gives a handle for dlsym. Throws InputError.
std::shared_ptr<void> compile_and_load(const std::string& source);

}  // namespace flowrun
