#pragma once

#include <fmt/format.h>

#include <cstdlib>
#include <string>

#include "runtime/base/library.hpp"

namespace flowrun {

// Opens one of the CUDA toolkit's libraries, which are often not on the loader's path.
inline Library toolkit_library(const std::string& file) {
  std::vector<std::string> paths{file};
  const char* home = std::getenv("CUDA_HOME");
  for (const char* root : {home, "/usr/local/cuda", FLOWRUN_CUDA_ROOT}) {
    if (root != nullptr) paths.push_back(fmt::format("{}/lib64/{}", root, file));
  }
  return {paths, "install the CUDA toolkit and set CUDA_HOME to it, or use device: cpu"};
}

}  // namespace flowrun
