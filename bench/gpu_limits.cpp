#include <cuda_runtime_api.h>

#include <array>
#include <atomic>

#include "bench/limits.hpp"
#include "bench/measure.hpp"

// A process takes one measurement, so the GPU's resources are left for its exit to free.
namespace flowrun::limits {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{cudaGetErrorString(status)};
}

char* device_memory(std::int64_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return static_cast<char*>(memory);
}

class PinnedPages : public Pages {
 public:
  explicit PinnedPages(std::int64_t bytes) : Pages{bytes} {
    check(cudaHostRegister(at(0), bytes, cudaHostRegisterDefault));
  }
  ~PinnedPages() { cudaHostUnregister(at(0)); }
};

double transfer_rate(void* to, const void* from, std::int64_t bytes, cudaMemcpyKind kind) {
  const auto copy = [&] {
    check(cudaMemcpy(to, from, bytes, kind));
    check(cudaDeviceSynchronize());
  };
  return bytes / least_seconds_for(copy);
}

// One thread's stream, and an event for each of its two slots.
struct Feeder {
  Feeder() {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (cudaEvent_t& event : uploaded) {
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
  }

  cudaStream_t stream = nullptr;
  std::array<cudaEvent_t, 2> uploaded{};
};

}  // namespace

void create_context() { check(cudaFree(nullptr)); }

double feed_rate(const std::string& path) {
  constexpr std::int64_t piece = mebibyte;
  const File file{path, O_RDONLY};
  const std::int64_t size = file.size();
  const int threads = std::max(1, cores() - 1);
  const PinnedPages host{2 * threads * piece};
  char* const device = device_memory(2 * threads * piece);
  const std::vector<Feeder> feeders(threads);

  std::atomic<std::int64_t> next = 0;
  const auto feed = [&](int thread) {
    const Feeder& feeder = feeders[thread];
    int slot = 0;
    for (auto at = next.fetch_add(piece); at < size; at = next.fetch_add(piece), slot ^= 1) {
      const std::int64_t bytes = std::min(piece, size - at);
      const std::int64_t offset = (2 * thread + slot) * piece;
      check(cudaEventSynchronize(feeder.uploaded[slot]));
      file.read(host.at(offset), bytes, at);
      check(cudaMemcpyAsync(device + offset, host.at(offset), bytes, cudaMemcpyHostToDevice,
                            feeder.stream));
      check(cudaEventRecord(feeder.uploaded[slot], feeder.stream));
    }
    check(cudaStreamSynchronize(feeder.stream));
  };
  return size / seconds_for([&] { in_parallel(threads, feed); });
}

double bus_rate() {
  constexpr std::int64_t bytes = 256 * mebibyte;
  const PinnedPages host{bytes};
  return transfer_rate(device_memory(bytes), host.at(0), bytes, cudaMemcpyHostToDevice);
}

double duplex_rate() {
  constexpr std::int64_t bytes = 256 * mebibyte;
  constexpr std::int64_t piece = 16 * mebibyte;
  const PinnedPages host{2 * bytes};
  char* const device = device_memory(2 * bytes);
  const Feeder up;
  const Feeder down;
  const auto copy = [&] {
    for (std::int64_t at = 0; at < bytes; at += piece) {
      check(cudaMemcpyAsync(device + at, host.at(at), piece, cudaMemcpyDefault, up.stream));
      check(cudaMemcpyAsync(host.at(bytes + at), device + bytes + at, piece, cudaMemcpyDefault,
                            down.stream));
    }
    check(cudaDeviceSynchronize());
  };
  return bytes / least_seconds_for(copy);
}

double device_memory_bandwidth() {
  constexpr std::int64_t bytes = 1024 * mebibyte;
  char* const memory = device_memory(2 * bytes);
  check(cudaMemset(memory, 1, bytes));
  return 2 * transfer_rate(memory + bytes, memory, bytes, cudaMemcpyDeviceToDevice);
}

}  // namespace flowrun::limits
