#include "kernels/python/call_stream.hpp"

#include <cstring>
#include <flowrun/errors.hpp>

#ifdef FLOWRUN_CUDA_ROOT
#include <map>
#include <mutex>

#include "runtime/device/cuda/check.hpp"
#endif

namespace flowrun {

#ifdef FLOWRUN_CUDA_ROOT

CallStream::CallStream(int gpu) : gpu_{gpu} {
  static std::mutex mutex;
  static std::map<int, cudaStream_t> streams;
  const std::scoped_lock lock{mutex};
  if (streams[gpu] == nullptr) check(cudaStreamCreate(&streams[gpu]), "to make a stream");
  stream_ = streams[gpu];
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "to make an event");
  event_ = event;
}

CallStream::~CallStream() {
  if (event_ != nullptr) cudaEventDestroy(static_cast<cudaEvent_t>(event_));
}

void CallStream::within(void* lane, const std::function<void()>& enqueue) const {
  if (gpu_ < 0) return enqueue();
  const auto order = [event = static_cast<cudaEvent_t>(event_)](void* earlier, void* later) {
    check(cudaEventRecord(event, static_cast<cudaStream_t>(earlier)), "to record an event");
    check(cudaStreamWaitEvent(static_cast<cudaStream_t>(later), event), "to order two streams");
  };
  order(lane, stream_);
  try {
    enqueue();
  } catch (...) {
    order(stream_, lane);
    throw;
  }
  order(stream_, lane);
}

void CallStream::copy(void* to, const void* from, int64_t bytes) const {
  if (gpu_ < 0) return static_cast<void>(std::memcpy(to, from, bytes));
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, static_cast<cudaStream_t>(stream_)),
        "to copy");
}

void CallStream::await() const {
  if (gpu_ >= 0) check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream_)), "while running");
}

bool CallStream::holds(const void* data) const {
  if (gpu_ < 0) return true;
  cudaPointerAttributes memory{};
  check(cudaPointerGetAttributes(&memory, data), "to locate an array");
  return memory.type == cudaMemoryTypeManaged || memory.device == gpu_;
}

#else

CallStream::CallStream(int) { throw DeviceError{"flowrun was built without CUDA"}; }
CallStream::~CallStream() = default;
void CallStream::within(void*, const std::function<void()>& enqueue) const { enqueue(); }
void CallStream::copy(void* to, const void* from, int64_t bytes) const {
  std::memcpy(to, from, bytes);
}
void CallStream::await() const {}
bool CallStream::holds(const void*) const { return true; }

#endif

}  // namespace flowrun
