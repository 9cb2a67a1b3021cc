// Where the CUDA toolkit lies, whether NVIDIA's installer, pip or conda brought it.
#pragma once

#include "runtime/base/library.hpp"

namespace flowrun {

extern const OptionalLibrary kCublas, kCufft, kNvrtc;
// None in a build without the toolkit.
std::span<const OptionalLibrary* const> toolkit_libraries();
std::vector<std::string> toolkit_include_folders();

}  // namespace flowrun
