#include "runtime/device/cuda/compiler.hpp"

#include <cuda_runtime_api.h>
#include <fmt/ranges.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nvrtc.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <thread>

#include "embedded/prelude.hpp"
#include "runtime/device/code_cache.hpp"
#include "runtime/device/cuda/toolkit.hpp"

namespace flowrun {
namespace {

// Makes sigaction fail on the calling thread alone, for the rest of its life, where Linux allows.
void forbid_signal_handlers() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(rules), rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

// During its first compilation, NVRTC 13.0 catches SIGINT and SIGTERM and exits with status 4. It
// then puts the program's handlers back without their flags. So that one runs where it can do
// neither.
void warm_up(const Library& library) {
  const auto create = FLOWRUN_SYMBOL(library, nvrtcCreateProgram);
  const auto compile = FLOWRUN_SYMBOL(library, nvrtcCompileProgram);
  const auto destroy = FLOWRUN_SYMBOL(library, nvrtcDestroyProgram);
  std::thread{[&] {
    forbid_signal_handlers();
    nvrtcProgram program = nullptr;
    create(&program, "#error", nullptr, 0, nullptr, nullptr);
    compile(program, 0, nullptr);
    destroy(&program);
  }}.join();
}

const Library& nvrtc() {
  static const Library kLibrary = [] {
    const Library library{kNvrtc};
    // NVRTC looks for its builtins only on the loader's path, unless they are already loaded.
    int major = 0;
    int minor = 0;
    FLOWRUN_SYMBOL(library, nvrtcVersion)(&major, &minor);
    const std::string file = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    OptionalLibrary builtins = kNvrtc;
    builtins.file = file.c_str();
    const Library loaded{builtins};
    return library;
  }();
  return kLibrary;
}

void check_nvrtc(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  throw DeviceError{fmt::format("NVRTC: {}", FLOWRUN_SYMBOL(nvrtc(), nvrtcGetErrorString)(result))};
}

template <class GetSize, class GetText>
std::string text_of(nvrtcProgram program, GetSize get_size, GetText get_text) {
  size_t size = 0;
  check_nvrtc(get_size(program, &size));
  std::string text(size, '\0');
  check_nvrtc(get_text(program, text.data()));
  return text;
}

// The latest that NVRTC knows and that the GPU can run.
int known_architecture(int architecture) {
  int count = 0;
  check_nvrtc(FLOWRUN_SYMBOL(nvrtc(), nvrtcGetNumSupportedArchs)(&count));
  std::vector<int> known(count);
  check_nvrtc(FLOWRUN_SYMBOL(nvrtc(), nvrtcGetSupportedArchs)(known.data()));
  std::erase_if(known, [=](int one) { return one > architecture; });
  if (!known.empty()) return std::ranges::max(known);
  throw DeviceError{fmt::format("compute capability {}.{} is too old for CUDA {}",
                                architecture / 10, architecture % 10, CUDART_VERSION / 1000)};
}

// For a GPU that is newer than NVRTC it gives PTX, which the driver finishes.
std::string compile(const std::string& text, int architecture, std::vector<const char*> options,
                    bool foreign) {
  const Library& library = nvrtc();
  static std::once_flag warm;
  std::call_once(warm, warm_up, library);
  const int known = known_architecture(architecture);
  const std::string target =
      fmt::format("-arch={}_{}", known == architecture ? "sm" : "compute", known);
  options.push_back(target.c_str());
  nvrtcProgram program = nullptr;
  check_nvrtc(FLOWRUN_SYMBOL(library, nvrtcCreateProgram)(&program, text.c_str(), "flowrun.cu", 0,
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
  if (known != architecture) {
    return text_of(program, FLOWRUN_SYMBOL(library, nvrtcGetPTXSize),
                   FLOWRUN_SYMBOL(library, nvrtcGetPTX));
  }
  return text_of(program, FLOWRUN_SYMBOL(library, nvrtcGetCUBINSize),
                 FLOWRUN_SYMBOL(library, nvrtcGetCUBIN));
}

}  // namespace

std::string compile_cuda(const std::string& source, int architecture, bool foreign,
                         const IsUsable& loads) {
  if (source.empty()) return "";
  // Unfused products round as they do on the CPU.
  std::vector options{"-std=c++20", "-default-device", "--fmad=false"};
  std::vector<std::string> folders;
  if (foreign) folders = toolkit_include_folders();
  for (std::string& folder : folders) options.push_back(folder.insert(0, "-I").c_str());
  const std::string text = foreign ? source : embedded::prelude + source;
  return cached_code(
      "a GPU kernel",
      fmt::format("{} {} {}\n{}", CUDART_VERSION, architecture, fmt::join(options, " "), text),
      [&] { return compile(text, architecture, options, foreign); }, loads);
}

void require_compiler_for(int architecture) { known_architecture(architecture); }

}  // namespace flowrun
