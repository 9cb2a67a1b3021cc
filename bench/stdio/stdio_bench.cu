// Measures device stdio: printf beside CUDA's, file reads, latency, and the cost of idling.
// Usage: stdio-bench [max_threads [mailboxes [piece_KiB]]]. Scratch files go in TMPDIR.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <flowrun/hostcall_cuda.hpp>
#include <flowrun/stdio.cuh>

namespace {

using flowrun::hostcall::Options;
using flowrun::hostcall::Service;
using Clock = std::chrono::steady_clock;
using Samples = std::vector<double>;

constexpr int kRuns = 5;
constexpr long kFileBytes = 2L << 30;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{cudaGetErrorString(status)};
}

void require(bool condition, const char* problem) {
  if (!condition) throw std::runtime_error{problem};
}

void wait_for_kernel() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

template <class Action>
double seconds_of(Action action) {
  const auto start = Clock::now();
  action();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double quantile(Samples samples, double fraction) {
  std::sort(samples.begin(), samples.end());
  return samples[static_cast<std::size_t>(fraction * (samples.size() - 1))];
}

double median(const Samples& samples) { return quantile(samples, 0.5); }

struct Connected : Service {
  explicit Connected(const Options& options) : Service{options} {
    flowrun::hostcall::connect(flowrun_stdio, attach_cuda(*this));
  }
};

struct ScratchFile {
  ScratchFile() { require(descriptor >= 0, "cannot make a scratch file"); }
  ScratchFile(const ScratchFile&) = delete;
  ~ScratchFile() {
    close(descriptor);
    unlink(path.c_str());
  }

  std::string path = std::filesystem::temp_directory_path() / "stdio-bench-XXXXXX";
  int descriptor = mkstemp(path.data());
};

template <class Item>
auto device_array(std::size_t count) {
  Item* items = nullptr;
  check(cudaMalloc(&items, count * sizeof(Item)));
  return std::unique_ptr<Item, decltype(&cudaFree)>{items, cudaFree};
}

// ---- printf ----

template <bool kBuiltIn>
__global__ void print_line() {
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  const float value = (id * 2654435761U) * 1e-6F;
  if (kBuiltIn) {
    printf("block %u thread %u value %f\n", blockIdx.x, threadIdx.x, value);
  } else {
    flowrun::printf("block %u thread %u value %f\n", blockIdx.x, threadIdx.x, value);
  }
}

/// Doesn't depend on the order of the lines.
std::size_t checksum(const std::string& path, std::size_t expected_lines) {
  std::ifstream file{path};
  std::size_t sum = 0;
  std::size_t lines = 0;
  for (std::string line; std::getline(file, line); ++lines) sum += std::hash<std::string>{}(line);
  require(lines == expected_lines, "lines were lost");
  return sum;
}

void measure_printf(Options options) {
  constexpr int kBlocks = 4096;
  constexpr int kThreads = 256;
  Samples theirs;
  Samples ours;
  for (int run = 0; run < kRuns; ++run) {
    const ScratchFile their_file;
    std::fflush(stdout);
    const int saved_output = dup(1);
    dup2(their_file.descriptor, 1);
    theirs.push_back(seconds_of([] {
      print_line<true><<<kBlocks, kThreads>>>();
      wait_for_kernel();
      std::fflush(stdout);
    }));
    dup2(saved_output, 1);
    close(saved_output);

    const ScratchFile our_file;
    options.output = our_file.descriptor;
    Connected service{options};
    ours.push_back(seconds_of([&] {
      print_line<false><<<kBlocks, kThreads>>>();
      wait_for_kernel();
      service.flush();
    }));
    service.finish();
    require(checksum(our_file.path, kBlocks * kThreads) ==
                checksum(their_file.path, kBlocks * kThreads),
            "the two outputs differ");
  }
  std::printf("1,048,576 printf calls to a file: CUDA %.1f ms, flowrun %.1f ms, %.1fx\n",
              median(theirs) * 1e3, median(ours) * 1e3, median(theirs) / median(ours));
}

// ---- Reads ----

__host__ __device__ unsigned long long word_at(unsigned long long index) {
  const unsigned long long mixed = (index + 1) * 0x9e3779b97f4a7c15ULL;
  return mixed ^ mixed >> 29;
}

__device__ flowrun::FILE* input;

__global__ void open_input() { input = flowrun::fopen("input", "r"); }

__global__ void read_large(char* to, long request_bytes) {
  for (long at = blockIdx.x * request_bytes; at < kFileBytes; at += gridDim.x * request_bytes) {
    flowrun::block_pread(input, to + at, request_bytes, at);
  }
}

__global__ void verify_and_poison(unsigned long long* words) {
  const long index = long{blockIdx.x} * blockDim.x + threadIdx.x;
  FLOWRUN_ASSERT(words[index] == word_at(index));
  words[index] = 0;
}

template <int kWords>
__global__ void read_small(double* cycles, int count) {
  unsigned long long words[kWords];
  for (int i = 0; i < count; ++i) {
    const long index = word_at(i) % (kFileBytes / 8 - kWords);
    const long long start = clock64();
    flowrun::pread(input, words, sizeof words, index * 8);
    cycles[i] = static_cast<double>(clock64() - start);
    FLOWRUN_ASSERT(words[0] == word_at(index) && words[kWords - 1] == word_at(index + kWords - 1));
  }
}

void fill(const ScratchFile& file) {
  constexpr long kWords = 1 << 20;
  std::vector<unsigned long long> words(kWords);
  for (long first = 0; first < kFileBytes / 8; first += kWords) {
    for (long i = 0; i < kWords; ++i) words[i] = word_at(first + i);
    require(write(file.descriptor, words.data(), kWords * 8) == kWords * 8,
            "cannot fill the scratch file");
  }
  fsync(file.descriptor);  // or writing it back would compete with the reads
}

void measure_large_reads(int blocks) {
  constexpr long kRequestBytes = 4 << 20;
  const auto words = device_array<unsigned long long>(kFileBytes / 8);
  Samples seconds;
  for (int run = 0; run < kRuns; ++run) {
    seconds.push_back(seconds_of([&] {
      read_large<<<blocks, 256>>>(reinterpret_cast<char*>(words.get()), kRequestBytes);
      wait_for_kernel();
    }));
    verify_and_poison<<<kFileBytes / 8 / 256, 256>>>(words.get());
    wait_for_kernel();
  }
  std::printf("2 GiB in 4 MiB block_pread calls, %3d blocks: %.1f GB/s\n", blocks,
              kFileBytes / median(seconds) / 1e9);
}

template <int kWords>
void measure_small_reads() {
  constexpr int kCount = 20000;
  const auto on_device = device_array<double>(kCount);
  const double seconds = seconds_of([&] {
    read_small<kWords><<<1, 1>>>(on_device.get(), kCount);
    wait_for_kernel();
  });
  Samples cycles(kCount);
  check(cudaMemcpy(cycles.data(), on_device.get(), kCount * sizeof(double), cudaMemcpyDefault));
  // Charging the kernel's whole time to the calls errs on the slow side.
  double total = 0;
  for (const double each : cycles) total += each;
  const double microseconds = seconds * 1e6 / total;
  std::printf("%d-byte pread at random offsets: median %.2f us, 99th percentile %.2f us\n",
              kWords * 8, median(cycles) * microseconds, quantile(cycles, 0.99) * microseconds);
}

void measure_reads(Options options) {
  const ScratchFile file;
  fill(file);
  options.files = {{file.path, flowrun::hostcall::Access::kRead, "input"}};
  Connected service{options};
  open_input<<<1, 1>>>();
  for (const int blocks : {128, 16, 1}) measure_large_reads(blocks);
  measure_small_reads<8>();
  measure_small_reads<32>();
  service.finish();
}

// ---- Latency and idling ----

__global__ void print_when_told(const volatile int* told, int count) {
  for (int line = 1; line <= count; ++line) {
    while (*told < line) {
    }
    flowrun::printf("%d\n", line);
  }
}

/// From telling a running kernel to print until the line has come through a pipe.
void measure_latency(Options options) {
  constexpr int kLines = 200;
  int ends[2];
  require(pipe2(ends, O_NONBLOCK) == 0, "cannot make a pipe");
  options.output = ends[1];
  int* told = nullptr;
  check(cudaHostAlloc(&told, sizeof(int), cudaHostAllocMapped));
  *told = 0;
  Connected service{options};
  print_when_told<<<1, 1>>>(told, kLines);
  std::mt19937 random;
  Samples seconds;
  for (int line = 1; line <= kLines; ++line) {
    // Long enough for the service to reach its longest nap.
    std::this_thread::sleep_for(std::chrono::microseconds{8000 + random() % 2000});
    seconds.push_back(seconds_of([&] {
      *static_cast<volatile int*>(told) = line;
      for (char text[16]; read(ends[0], text, sizeof text) <= 0;) {
      }
    }));
  }
  wait_for_kernel();
  service.finish();
  check(cudaFreeHost(told));
  for (const int end : ends) close(end);
  std::printf(
      "a line reaches a pipe, service idle: median %.0f us, 99th percentile %.0f us, "
      "worst of %d %.0f us\n",
      median(seconds) * 1e6, quantile(seconds, 0.99) * 1e6, kLines, quantile(seconds, 1) * 1e6);
}

__global__ void compute(float* out) {
  float x = threadIdx.x * 1e-3F;
  for (int i = 0; i < 1'000'000; ++i) x = x * x - 1.1F;
  out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

/// The share of a core that the process takes while this thread sleeps.
double idle_load() {
  const std::clock_t start = std::clock();
  const double slept =
      seconds_of([] { std::this_thread::sleep_for(std::chrono::milliseconds{300}); });
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / slept;
}

void measure_idling(const Options& options) {
  constexpr int kBlocks = 8192;
  const auto out = device_array<float>(kBlocks * 256);
  const auto run_kernel = [&] {
    compute<<<kBlocks, 256>>>(out.get());
    wait_for_kernel();
  };
  run_kernel();
  Samples without;
  Samples with;
  Samples load_without;
  Samples load_with;
  for (int run = 0; run < kRuns; ++run) {
    without.push_back(seconds_of(run_kernel));
    load_without.push_back(idle_load());
    const Connected service{options};
    with.push_back(seconds_of(run_kernel));
    load_with.push_back(idle_load());
  }
  std::printf("compute kernel: %.2f ms alone, %.2f ms with an idle service, %+.2f%%\n",
              median(without) * 1e3, median(with) * 1e3,
              (median(with) / median(without) - 1) * 100);
  std::printf("sleeping process: %.2f%% of a core alone, %.2f%% with an idle service\n",
              median(load_without) * 100, median(load_with) * 100);
}

}  // namespace

int main(int argc, char** argv) try {
  // On a terminal, CUDA's printf would otherwise pay for a system call on every line.
  static char buffer[1 << 16];
  std::setvbuf(stdout, buffer, _IOFBF, sizeof buffer);

  Options options;
  options.on_error = [](const auto& error) { std::fprintf(stderr, "%s\n", error.what()); };
  if (argc > 1) options.max_threads = std::stoul(argv[1]);
  if (argc > 2) options.channel.mailboxes = std::stoul(argv[2]);
  if (argc > 3) options.channel.piece_bytes = std::stoul(argv[3]) << 10;

  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));
  // With less, CUDA's printf drops lines.
  check(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, std::size_t{1} << 30));
  std::printf("%s, %u cores; medians of %d runs\n", device.name,
              std::thread::hardware_concurrency(), kRuns);
  measure_printf(options);
  measure_reads(options);
  measure_latency(options);
  measure_idling(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "stdio-bench: %s\n", error.what());
  return 1;
}
