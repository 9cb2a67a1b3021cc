#pragma once

#include <vector>

#include "runtime/io/input_file.hpp"

namespace flowrun {

// The files of a loaded library and of all that it links, as they were when it was first loaded.
// Throws InputError if one has changed since, because the process would go on running the old one.
std::vector<InputFile> loaded_files(void* library);

}  // namespace flowrun
