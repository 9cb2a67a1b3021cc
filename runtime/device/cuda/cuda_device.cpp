#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <tbb/concurrent_queue.h>
#include <tbb/parallel_for.h>

#include <array>
#include <cstring>
#include <map>
#include <mutex>

#include "runtime/base/text.hpp"
#include "runtime/device/cuda/check.hpp"
#include "runtime/device/cuda/compiler.hpp"
#include "runtime/device/cuda/copies.hpp"
#include "runtime/device/cuda/decoders.hpp"
#include "runtime/device/cuda/module.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/numa.hpp"

namespace flowrun {
namespace {

// The current device belongs to the thread, and TBB's threads serve every device.
void use(int ordinal) { check(cudaSetDevice(ordinal), "to start the GPU"); }

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "to describe the GPU");
  return value;
}

int architecture_of(int ordinal) {
  return 10 * attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
         attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
}

std::string pci_address_of(int ordinal) {
  std::array<char, 32> address{};
  check(cudaDeviceGetPCIBusId(address.data(), address.size(), ordinal), "to describe the GPU");
  return address.data();
}

class CudaEvent final : public Event {
 public:
  CudaEvent(int ordinal, bool timed) : ordinal_{ordinal} {
    use(ordinal);
    check(cudaEventCreateWithFlags(&event_, timed ? cudaEventDefault : cudaEventDisableTiming),
          "to make an event");
  }
  ~CudaEvent() override { cudaEventDestroy(event_); }

  // A thread that named no device would start the first one.
  bool done() override {
    use(ordinal_);
    const cudaError_t state = cudaEventQuery(event_);
    if (state != cudaErrorNotReady) check(state, "while running");
    return state == cudaSuccess;
  }

  double seconds_since(const Event& earlier) const override {
    use(ordinal_);
    float milliseconds = 0;
    check(
        cudaEventElapsedTime(&milliseconds, static_cast<const CudaEvent&>(earlier).event_, event_),
        "to read a time");
    return milliseconds * 1e-3;
  }

  cudaEvent_t get() const { return event_; }

 private:
  int ordinal_;
  cudaEvent_t event_ = nullptr;
};

// Streams that no lane has at present. Making one takes longer than a small job.
struct SpareStreams {
  SpareStreams() = default;
  SpareStreams(const SpareStreams&) = delete;
  ~SpareStreams() {
    for (cudaStream_t stream = nullptr; all.try_pop(stream);) cudaStreamDestroy(stream);
  }

  tbb::concurrent_queue<cudaStream_t> all;
};

class CudaLane final : public Lane {
 public:
  CudaLane(int ordinal, std::shared_ptr<SpareStreams> spare)
      : ordinal_{ordinal}, spare_{std::move(spare)} {
    if (spare_->all.try_pop(stream_)) return;
    use(ordinal);
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "to make a stream");
  }
  ~CudaLane() override {
    cudaStreamSynchronize(stream_);
    spare_->all.push(stream_);
  }

  void copy(u8* to, const u8* from, int64_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "to copy");
  }
  void copy_within(std::span<const DeviceCopy> copies) override {
    if (copies.size() == 1 && copies[0].from != nullptr)
      return copy(copies[0].to, copies[0].from, copies[0].bytes);
    enqueue_copies(copies.data(), std::ssize(copies), stream());
  }
  void zero(u8* data, int64_t bytes) override {
    check(cudaMemsetAsync(data, 0, bytes, stream()), "to clear memory");
  }
  void launch(const Kernel& kernel, Launch launch) override {
    launch.stream = stream();
    kernel(launch);
  }
  void decode(const decoders::Decompressions& work) override { enqueue(work, stream()); }
  void decode(const decoders::Rearrangements& work) override { enqueue(work, stream()); }
  void record(Event& event) override {
    check(cudaEventRecord(static_cast<CudaEvent&>(event).get(), stream()), "to record an event");
  }

 private:
  cudaStream_t stream() const {
    use(ordinal_);
    return stream_;
  }

  int ordinal_;
  std::shared_ptr<SpareStreams> spare_;
  cudaStream_t stream_ = nullptr;
};

class CudaDevice final : public Accelerator {
 public:
  // It makes no context yet, so that those of several GPUs can be made at once.
  explicit CudaDevice(int ordinal)
      : ordinal_{ordinal},
        architecture_{architecture_of(ordinal)},
        node_{numa_node_of(pci_address_of(ordinal))} {}

  std::vector<int> near_cores() const override {
    return node_ ? cores_on(*node_) : std::vector<int>{};
  }

  int64_t free_memory() override {
    use(ordinal_);
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "to measure free memory");
    return static_cast<int64_t>(free);
  }

  Memory allocate(int64_t bytes) override {
    use(ordinal_);
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), "to allocate within device_memory");
    return {static_cast<u8*>(data), cudaFree};
  }

  // Registering touched huge pages is many times faster than cudaMallocHost.
  Memory allocate_pinned(int64_t bytes) override {
    Memory pages = allocate_host(bytes);
    if (!pages) return pages;
    if (node_) prefer_node(*node_, pages.get(), bytes);
    tbb::parallel_for(int64_t{0}, bytes, 2 * MiB, [&](int64_t from) {
      for (int64_t at = from; at < std::min(bytes, from + 2 * MiB); at += kPageBytes)
        pages.get()[at] = 0;
    });
    use(ordinal_);
    check(cudaHostRegister(pages.get(), bytes, cudaHostRegisterPortable | cudaHostRegisterMapped),
          "to pin host memory");
    return {pages.get(), [pages](u8* data) { cudaHostUnregister(data); }};
  }

  std::unique_ptr<Lane> make_lane() override {
    return std::make_unique<CudaLane>(ordinal_, spare_streams_);
  }

  std::unique_ptr<Event> make_event(bool timed) override {
    return std::make_unique<CudaEvent>(ordinal_, timed);
  }

  Kernel prepare(const Step& step, int64_t capacity, Tuning tuning) override {
    const CudaModule module = module_for(step, tuning);
    use(ordinal_);
    return step.cuda_kernel(module, capacity);
  }

 private:
  CudaModule load(const std::string& source, bool foreign, Tuning tuning) {
    use(ordinal_);
    std::optional<CudaModule> cached;
    const auto loads = [&](const std::string& machine_code) {
      try {
        if (cached.emplace(machine_code, tuning, ordinal_).loads()) return true;
      } catch (const DeviceError&) {
        // If the cache isn't the cause, fresh code fails too.
      }
      cached.reset();
      cudaGetLastError();  // or a later launch would be blamed
      return false;
    };
    const std::string machine_code = compile_cuda(source, architecture_, foreign, loads);
    return cached ? *cached : CudaModule{machine_code, tuning, ordinal_};
  }

  // Later jobs often want the same kernels. A user's may have state, so those are loaded afresh.
  CudaModule module_for(const Step& step, Tuning tuning) {
    constexpr size_t kMostKept = 256;
    const std::string source = step.cuda_source();
    const std::tuple key{source, tuning.threads_per_block, tuning.items_per_thread};
    std::unique_lock lock{mutex_};
    if (const auto found = modules_.find(key); found != modules_.end()) return found->second;
    lock.unlock();
    CudaModule module = load(source, step.user.foreign, tuning);
    lock.lock();
    if (modules_.size() == kMostKept) modules_.clear();
    if (!step.user.foreign) modules_.emplace(key, module);
    return module;
  }

  int ordinal_;
  int architecture_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, int, int>, CudaModule> modules_;
  std::shared_ptr<SpareStreams> spare_streams_ = std::make_shared<SpareStreams>();
  std::optional<int> node_;
};

class CudaPlatform final : public Platform {
 public:
  int count(std::string& absence) const override {
    int gpus = 0;
    const cudaError_t result = cudaGetDeviceCount(&gpus);
    if (result == cudaSuccess) return gpus;
    absence = result == cudaErrorInsufficientDriver
                  ? fmt::format("no NVIDIA driver for CUDA {} is installed", CUDART_VERSION / 1000)
                  : cudaGetErrorString(result);
    return 0;
  }

  std::string describe(int ordinal) const override {
    cudaDeviceProp gpu{};
    check(cudaGetDeviceProperties(&gpu, ordinal), "to describe the GPU");
    return fmt::format("{}, {}, compute capability {}.{}", gpu.name,
                       size_text(static_cast<int64_t>(gpu.totalGlobalMem)), gpu.major, gpu.minor);
  }

  bool is_started(int ordinal) const override {
    const std::unique_ptr<void, int (*)(void*)> driver{
        dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), dlclose};
    if (!driver) return false;
    const auto state = reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(
        dlsym(driver.get(), "cuDevicePrimaryCtxGetState"));
    unsigned flags = 0;
    int active = 0;
    return state != nullptr && state(ordinal, &flags, &active) == CUDA_SUCCESS && active != 0;
  }

  // Each multiprocessor since Ampere's second kind adds 128 floats a cycle, and earlier ones 64.
  std::optional<GpuPeaks> peaks(int ordinal) const override {
    const auto of = [=](cudaDeviceAttr which) { return attribute(which, ordinal); };
    const int lanes = architecture_of(ordinal) > 80 ? 128 : 64;
    return GpuPeaks{1e3 * of(cudaDevAttrClockRate) * of(cudaDevAttrMultiProcessorCount) * lanes,
                    pci_bytes_per_second(pci_address_of(ordinal))
                        .value_or(Speeds::kMeasuredGpu.bus_bytes_per_second)};
  }

  void require_kernels(int ordinal) const override {
    constexpr int kTuring = 75;  // the oldest that the build compiles for
    const int architecture = architecture_of(ordinal);
    if (architecture < kTuring) throw DeviceError{describe(ordinal) + ", is too old"};
    require_compiler_for(architecture);
  }

  bool is_integrated(int ordinal) const override {
    return attribute(cudaDevAttrIntegrated, ordinal) != 0;
  }

  std::unique_ptr<Accelerator> open(int ordinal) const override {
    return std::make_unique<CudaDevice>(ordinal);
  }

  bool is_pinned(const u8* data) const override {
    return attributes_of(data).type == cudaMemoryTypeHost;
  }

  std::optional<int> await_owner(const u8* data) const override {
    const cudaPointerAttributes memory = attributes_of(data);
    if (memory.type != cudaMemoryTypeDevice && memory.type != cudaMemoryTypeManaged)
      return std::nullopt;
    use(memory.device);
    check(cudaStreamSynchronize(cudaStreamLegacy), "to wait for an array");
    return memory.device;
  }

  void copy(u8* to, const u8* from, int64_t bytes) const override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), "to copy");
    check(cudaStreamSynchronize(cudaStreamPerThread), "to copy");
  }

 private:
  static cudaPointerAttributes attributes_of(const u8* data) {
    cudaPointerAttributes memory{};
    if (cudaPointerGetAttributes(&memory, data) != cudaSuccess) cudaGetLastError();
    return memory;
  }
};

}  // namespace

const Platform& cuda_platform() {
  static const CudaPlatform kPlatform;
  return kPlatform;
}

}  // namespace flowrun
