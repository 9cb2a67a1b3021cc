#include <nvrtc.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <vector>

#include <flowrun/hostcall_cuda.hpp>

#include "tests/hostcall/device.hpp"

namespace flowrun::hostcall::test {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{cudaGetErrorString(status)};
}

std::string read_source(const std::string& name) {
  const std::string folder = name.starts_with("flowrun/") ? "/runtime/include/" : "/";
  std::ostringstream text;
  text << std::ifstream{SOURCE_ROOT + folder + name}.rdbuf();
  return text.str();
}

class CudaDevice final : public Device {
 public:
  CudaDevice() {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, 0));
    static const std::string cubin = compile_kernels(properties.major * 10 + properties.minor);
    check(cudaLibraryLoadData(&library_, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    if (!uses_stdio(library_)) throw std::runtime_error{"the kernels have no link"};
  }

  ~CudaDevice() override {
    for (void* block : memory_) cudaFreeHost(block);
    cudaLibraryUnload(library_);
  }

  void connect(Service& service) override { hostcall::connect(library_, attach_cuda(service)); }

  void* allocate(std::size_t bytes) override {
    check(cudaHostAlloc(&memory_.emplace_back(), bytes, cudaHostAllocMapped));
    return std::memset(memory_.back(), 0, bytes);
  }

  void launch(const std::string& name, int blocks, int threads, const Args& args) override {
    cudaKernel_t kernel = nullptr;
    check(cudaLibraryGetKernel(&kernel, library_, name.c_str()));
    void* parameters[] = {const_cast<Args*>(&args)};
    check(cudaLaunchKernel(kernel, blocks, threads, parameters, 0, nullptr));
  }

  bool wait() override { return cudaDeviceSynchronize() == cudaSuccess; }

 private:
  cudaLibrary_t library_ = nullptr;
  std::vector<void*> memory_;
};

}  // namespace

std::string compile_kernels(int architecture) {
  std::vector<std::string> names{"tests/hostcall/kernel_args.hpp", "tests/hostcall/file_steps.hpp"};
  std::istringstream listed{DEVICE_HEADERS};
  for (std::string name; listed >> name;) names.push_back(name);
  std::vector<std::string> texts;
  texts.reserve(names.size());
  std::vector<const char*> name_pointers;
  std::vector<const char*> text_pointers;
  for (const std::string& name : names) {
    name_pointers.push_back(name.c_str());
    text_pointers.push_back(texts.emplace_back(read_source(name)).c_str());
  }

  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, read_source("tests/hostcall/kernels.cu").c_str(), "kernels.cu",
                     static_cast<int>(names.size()), text_pointers.data(), name_pointers.data());
  const std::string target = "-arch=sm_" + std::to_string(architecture);
  const char* options[] = {target.c_str(), "-default-device", "-std=c++17"};
  const nvrtcResult result = nvrtcCompileProgram(program, std::size(options), options);
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, '\0');
  nvrtcGetProgramLog(program, log.data());
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  if (result == NVRTC_SUCCESS) nvrtcGetCUBIN(program, cubin.data());
  nvrtcDestroyProgram(&program);
  // A warning from the headers would show up in every user's build.
  if (result != NVRTC_SUCCESS || log.size() > 1) throw std::runtime_error{log};
  return cubin;
}

std::unique_ptr<Device> make_cuda_device() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) return nullptr;
  return std::make_unique<CudaDevice>();
}

}  // namespace flowrun::hostcall::test
