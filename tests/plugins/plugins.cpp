// Plugins for the tests. As C++ they work on host memory, and on the test device's. plugins.cu
// builds them for a GPU, where one thread does the same work on the chunk's stream.
#include <flowrun/plugin.h>

#include <atomic>
#include <chrono>
#include <string_view>
#include <thread>

namespace {

#ifdef __CUDACC__
#define WORK [=] __device__

template <class Work>
__global__ void perform(Work work) {
  work();
}

template <class Work>
const char* enqueue(const flowrun_chunk* chunk, Work work) {
  perform<<<1, 1, 0, static_cast<cudaStream_t>(chunk->stream)>>>(work);
  return nullptr;
}

const char* open_total(const flowrun_node*, void** state) {
  cudaMalloc(state, sizeof(double));
  cudaMemset(*state, 0, sizeof(double));
  return cudaDeviceSynchronize() == cudaSuccess ? nullptr : "no memory";
}

void close_total(void* state) { cudaFree(state); }
#else
#define WORK [=]

template <class Work>
const char* enqueue(const flowrun_chunk*, Work work) {
  work();
  return nullptr;
}

const char* open_total(const flowrun_node*, void** state) {
  *state = new double{};
  return nullptr;
}

void close_total(void* state) { delete static_cast<double*>(state); }
#endif

struct Floats {
  explicit Floats(const flowrun_chunk* chunk)
      : x{static_cast<const float*>(chunk->in[0])},
        y{static_cast<float*>(chunk->out)},
        n{chunk->elements} {}

  const float* x;
  float* y;
  int64_t n;
};

const char* only_floats(const flowrun_node* node, flowrun_shape*) {
  return std::string_view{node->in[0].dtype} == "float32" ? nullptr : "this wants float32";
}

const char* run_axpy(const flowrun_chunk* chunk) {
  const Floats f{chunk};
  const auto* other = static_cast<const float*>(chunk->in[1]);
  const auto a = static_cast<float>(flowrun_number(chunk->node, "a", 1));
  auto* products = static_cast<float*>(chunk->workspace);
  if (chunk->workspace_bytes < f.n * sizeof(float)) return "the workspace is too small";
  return enqueue(
      chunk, WORK {
        for (int64_t i = 0; i < f.n; ++i) products[i] = a * f.x[i];
        for (int64_t i = 0; i < f.n; ++i) f.y[i] = products[i] + other[i];
      });
}

size_t one_float_each(const flowrun_node*, int64_t frames) { return frames * sizeof(float); }

const char* shape_neighbours(const flowrun_node*, flowrun_shape* shape) {
  *shape = {{"float64", 1, {2}}, 2, 2, 1};
  return nullptr;
}

// Two frames for each: {x[t - 2], x[t + 1]} and {t, x[t]}.
const char* run_neighbours(const flowrun_chunk* chunk) {
  const auto* x = static_cast<const float*>(chunk->in[0]);
  auto* y = static_cast<double*>(chunk->out);
  const int64_t first = chunk->first;
  const int64_t frames = chunk->frames;
  return enqueue(
      chunk, WORK {
        for (int64_t t = 0; t < frames; ++t) {
          y[4 * t] = x[t - 2];
          y[4 * t + 1] = x[t + 1];
          y[4 * t + 2] = static_cast<double>(first + t);
          y[4 * t + 3] = x[t];
        }
      });
}

const char* run_total(const flowrun_chunk* chunk) {
  const Floats f{chunk};
  auto* total = static_cast<double*>(chunk->state);
  return enqueue(
      chunk, WORK {
        for (int64_t i = 0; i < f.n; ++i) f.y[i] = static_cast<float>(*total += f.x[i]);
      });
}

const char* run_positive(const flowrun_chunk* chunk) {
  const Floats f{chunk};
  int64_t* produced = chunk->produced;
  const auto lie = static_cast<int64_t>(flowrun_number(chunk->node, "lie", 0));
  return enqueue(
      chunk, WORK {
        int64_t kept = 0;
        for (int64_t i = 0; i < f.n; ++i) {
          if (f.x[i] > 0) f.y[kept++] = f.x[i];
        }
        *produced = kept + lie;
      });
}

const char* run_copy(const flowrun_chunk* chunk) {
  const Floats f{chunk};
  return enqueue(
      chunk, WORK {
        for (int64_t i = 0; i < f.n; ++i) f.y[i] = f.x[i];
      });
}

// Fails if more than `most` calls run at once.
const char* run_counted(const flowrun_chunk* chunk) {
  static std::atomic<int> running = 0;
  const bool crowded = ++running > flowrun_number(chunk->node, "most", 1);
  std::this_thread::sleep_for(std::chrono::milliseconds{1});
  --running;
  return crowded ? "too many calls at once" : run_copy(chunk);
}

const char* run_failing(const flowrun_chunk* chunk) {
  return chunk->first > 1000 ? "the detector is on fire" : run_copy(chunk);
}

// Only for a real GPU.
const char* run_wild(const flowrun_chunk* chunk) {
  return enqueue(chunk, WORK { *reinterpret_cast<volatile int*>(8) = 0; });
}

const char* open_failing(const flowrun_node*, void**) { return "no licence"; }

constexpr int kVersion = FLOWRUN_PLUGIN_VERSION;

}  // namespace

FLOWRUN_PLUGIN(axpy){kVersion, 0, only_floats, one_float_each, nullptr, run_axpy, nullptr};
FLOWRUN_PLUGIN(neighbours){kVersion,       0,      shape_neighbours, nullptr, nullptr,
                           run_neighbours, nullptr};
FLOWRUN_PLUGIN(total){kVersion,   FLOWRUN_ORDERED, nullptr,    nullptr,
                      open_total, run_total,       close_total};
FLOWRUN_PLUGIN(positive){kVersion, FLOWRUN_VARIABLE, nullptr, nullptr,
                         nullptr,  run_positive,     nullptr};
FLOWRUN_PLUGIN(counted){kVersion, 0, nullptr, nullptr, nullptr, run_counted, nullptr};
FLOWRUN_PLUGIN(lonely){kVersion, FLOWRUN_SERIAL, nullptr, nullptr, nullptr, run_counted, nullptr};
FLOWRUN_PLUGIN(failing){kVersion, 0, nullptr, nullptr, nullptr, run_failing, nullptr};
FLOWRUN_PLUGIN(wild){kVersion, 0, nullptr, nullptr, nullptr, run_wild, nullptr};
FLOWRUN_PLUGIN(unopenable){kVersion, 0, nullptr, nullptr, open_failing, run_copy, nullptr};
FLOWRUN_PLUGIN(futuristic){kVersion + 1, 0, nullptr, nullptr, nullptr, run_copy, nullptr};
