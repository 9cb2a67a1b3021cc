#include <dlfcn.h>

#include <atomic>
#include <deque>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/hostcall/device.hpp"

namespace flowrun::hostcall::test {
namespace {

class CpuDevice final : public Device {
 public:
  CpuDevice() : library_{dlopen(KERNELS_LIBRARY, RTLD_NOW | RTLD_LOCAL)} {
    if (library_ == nullptr) throw std::runtime_error{dlerror()};
    link() = {};
  }
  ~CpuDevice() override { dlclose(library_); }

  void connect(Service& service) override { link() = service.attach_cpu(); }

  void* allocate(std::size_t bytes) override { return memory_.emplace_back(bytes).data(); }

  void launch(const std::string& kernel, int blocks, int threads, const Args& args) override {
    constexpr int kWorkers = 6;
    const auto body =
        reinterpret_cast<void (*)(const Args&, long long)>(dlsym(library_, kernel.c_str()));
    const int count = blocks * threads;
    for (int worker = 0; worker < kWorkers && worker < count; ++worker) {
      workers_.emplace_back([=, this] {
        try {
          for (int id = worker; id < count; id += kWorkers) body(args, id);
        } catch (const AssertionFailed&) {
          trapped_ = true;
        }
      });
    }
  }

  bool wait() override {
    workers_.clear();
    return !trapped_;
  }

 private:
  Link& link() { return *static_cast<Link*>(dlsym(library_, kLinkSymbol)); }

  void* library_;
  std::deque<std::vector<char>> memory_;
  std::atomic<bool> trapped_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device() { return std::make_unique<CpuDevice>(); }

#ifndef WITH_CUDA
std::unique_ptr<Device> make_cuda_device() { return nullptr; }
#endif

}  // namespace flowrun::hostcall::test
