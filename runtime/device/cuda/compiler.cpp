#include "runtime/device/cuda/compiler.hpp"

#include <cuda_runtime_api.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <memory>
#include <span>

#include "embedded/prelude.hpp"
#include "runtime/device/code_cache.hpp"
#include "runtime/device/cuda/toolkit.hpp"

namespace flowrun {
namespace {

constexpr int kMajor = CUDART_VERSION / 1000;

const Library& nvrtc() {
  static const Library kLibrary = [] {
    const Library library = toolkit_library(fmt::format("libnvrtc.so.{}", kMajor));
    // NVRTC looks for its builtins only on the loader's path, unless they are already loaded.
    int major = 0;
    int minor = 0;
    FLOWRUN_SYMBOL(library, nvrtcVersion)(&major, &minor);
    toolkit_library(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
    return library;
  }();
  return kLibrary;
}

void check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  throw DeviceError{fmt::format("NVRTC: {}", FLOWRUN_SYMBOL(nvrtc(), nvrtcGetErrorString)(result))};
}

template <class GetSize, class GetText>
std::string text_of(nvrtcProgram program, GetSize get_size, GetText get_text) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string text(size, '\0');
  check(get_text(program, text.data()));
  return text;
}

std::string compile(const std::string& text, std::span<const char* const> options, bool foreign) {
  const Library& library = nvrtc();
  nvrtcProgram program = nullptr;
  check(FLOWRUN_SYMBOL(library, nvrtcCreateProgram)(&program, text.c_str(), "flowrun.cu", 0,
                                                    nullptr, nullptr));
  const std::shared_ptr<nvrtcProgram> owner{&program, FLOWRUN_SYMBOL(library, nvrtcDestroyProgram)};
  if (FLOWRUN_SYMBOL(library, nvrtcCompileProgram)(program, static_cast<int>(options.size()),
                                                   options.data()) != NVRTC_SUCCESS) {
    const std::string log = text_of(program, FLOWRUN_SYMBOL(library, nvrtcGetProgramLogSize),
                                    FLOWRUN_SYMBOL(library, nvrtcGetProgramLog));
    const std::string message = fmt::format("a kernel doesn't compile:\n{}", log.c_str());
    if (foreign) throw InputError{message};
    throw DeviceError{message};
  }
  return text_of(program, FLOWRUN_SYMBOL(library, nvrtcGetCUBINSize),
                 FLOWRUN_SYMBOL(library, nvrtcGetCUBIN));
}

}  // namespace

std::string compile_cuda(const std::string& source, int architecture, bool foreign) {
  if (source.empty()) return "";
  const std::string target = fmt::format("-arch=sm_{}", architecture);
  // Unfused products round as they do on the CPU.
  std::vector options{target.c_str(), "-std=c++20", "-default-device", "--fmad=false"};
  std::vector<std::string> folders;
  for (const std::string& root : toolkit_roots()) {
    folders.push_back(fmt::format("-I{}/include", root));
    folders.push_back(fmt::format("-I{}/include/cccl", root));
  }
  for (const std::string& folder : folders) {
    if (foreign) options.push_back(folder.c_str());
  }
  const std::string text = foreign ? source : embedded::prelude + source;
  return cached_code(fmt::format("{} {}\n{}", CUDART_VERSION, fmt::join(options, " "), text),
                     [&] { return compile(text, options, foreign); });
}

}  // namespace flowrun
