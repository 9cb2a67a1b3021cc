#pragma once

#include <string>

namespace flowrun {

// The program or the shared library that holds the engine.
std::string own_file();

}  // namespace flowrun
