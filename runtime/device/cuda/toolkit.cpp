#include "runtime/device/cuda/toolkit.hpp"

#include <cublas_api.h>
#include <cufft.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "runtime/base/environment.hpp"
#include "runtime/base/own_file.hpp"

#define FLOWRUN_TEXT(number) FLOWRUN_EXPANDED_TEXT(number)
#define FLOWRUN_EXPANDED_TEXT(number) #number
#define FLOWRUN_CUDA_MAJOR_TEXT FLOWRUN_TEXT(FLOWRUN_CUDA_MAJOR)

namespace flowrun {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

// What `parents` hold whose names start so.
Folders within(const Folders& parents, std::string_view start) {
  Folders found;
  for (const fs::path& parent : parents) {
    const auto before = std::ssize(found);
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator{parent, absent}) {
      if (entry.path().filename().native().starts_with(start)) found.push_back(entry.path());
    }
    std::sort(found.begin() + before, found.end());
  }
  return found;
}

// The engine lies in a prefix's bin or lib, or in the Python package.
fs::path above_own_folder() {
  std::error_code unknown;
  return fs::canonical(own_file(), unknown).parent_path().parent_path();
}

// The environment that flowrun is installed in, and any that is active.
Folders environments() {
  const fs::path above = above_own_folder();
  const bool is_in_python = above.filename().native().ends_with("-packages");
  Folders all{is_in_python ? above.parent_path().parent_path().parent_path() : above};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const auto prefix = from_environment(variable)) all.emplace_back(*prefix);
  }
  return all;
}

// Before CUDA 13, pip gives each library a folder of its own.
Folders from_pip(const fs::path& environment) {
  Folders folders{above_own_folder() / "nvidia"};
  for (const fs::path& python : within({environment / "lib"}, "python3")) {
    for (const char* packages : {"site-packages", "dist-packages"})
      folders.push_back(python / packages / "nvidia");
  }
  return within(folders, FLOWRUN_CUDA_MAJOR >= 13 ? "cu" FLOWRUN_CUDA_MAJOR_TEXT : "cu");
}

Folders roots() {
  Folders all;
  const auto add = [&](const Folders& more) {
    for (const fs::path& root : more) {
      if (std::ranges::count(all, root) == 0) all.push_back(root);
    }
  };
  const auto add_toolkit = [&](const fs::path& root) {
    add({root});
    add(within({root / "targets"}, ""));
  };
  if (const auto home = from_environment("CUDA_HOME")) add_toolkit(*home);
  for (const fs::path& environment : environments()) {
    add(from_pip(environment));
    add(within({environment / "targets"}, ""));
  }
  add_toolkit("/usr/local/cuda");
  add_toolkit(FLOWRUN_CUDA_ROOT);
  return all;
}

std::vector<std::string> library_folders() {
  std::vector<std::string> folders;
  for (const fs::path& root : roots())
    folders.insert(folders.end(), {root / "lib64", root / "lib"});
  for (const fs::path& environment : environments()) folders.push_back(environment / "lib");
  return folders;
}

constexpr const char* kHowToGet =
    FLOWRUN_CUDA_MAJOR == 13 ? "pip install 'flowrun[cuda13]', or set CUDA_HOME"
                             : "install CUDA " FLOWRUN_CUDA_MAJOR_TEXT ", and set CUDA_HOME";

}  // namespace

const OptionalLibrary kCublas{"cuBLAS", "products on a GPU",
                              "libcublasLt.so." FLOWRUN_TEXT(CUBLAS_VER_MAJOR), kHowToGet,
                              library_folders};
const OptionalLibrary kCufft{"cuFFT", "transforms on a GPU",
                             "libcufft.so." FLOWRUN_TEXT(CUFFT_VER_MAJOR), kHowToGet,
                             library_folders};
const OptionalLibrary kNvrtc{"NVRTC", "any job on a GPU", "libnvrtc.so." FLOWRUN_CUDA_MAJOR_TEXT,
                             kHowToGet, library_folders};

std::span<const OptionalLibrary* const> toolkit_libraries() {
  static constexpr std::array kAll{&kNvrtc, &kCufft, &kCublas};
  return kAll;
}

std::vector<std::string> toolkit_include_folders() {
  std::vector<std::string> folders;
  for (const fs::path& root : roots())
    folders.insert(folders.end(), {root / "include", root / "include/cccl"});
  return folders;
}

}  // namespace flowrun
