#pragma once

#include <fmt/format.h>

#include <cstdlib>
#include <string>

#include "runtime/base/library.hpp"

namespace flowrun {

inline std::vector<std::string> toolkit_roots() {
  std::vector<std::string> roots{"/usr/local/cuda", FLOWRUN_CUDA_ROOT};
  if (const char* home = std::getenv("CUDA_HOME")) roots.insert(roots.begin(), home);
  return roots;
}

inline std::vector<std::string> toolkit_include_folders() {
  std::vector<std::string> folders;
  for (const std::string& root : toolkit_roots())
    folders.insert(folders.end(), {root + "/include", root + "/include/cccl"});
  return folders;
}

// Opens one of the CUDA toolkit's libraries, which are often not on the loader's path.
inline Library toolkit_library(const std::string& file) {
  std::vector<std::string> paths{file};
  for (const std::string& root : toolkit_roots())
    paths.push_back(fmt::format("{}/lib64/{}", root, file));
  return {paths, "install the CUDA toolkit and set CUDA_HOME to it, or use device: cpu"};
}

}  // namespace flowrun
