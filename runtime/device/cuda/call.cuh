// The end of the prelude that NVRTC sees before a step's source.
using namespace flowrun;

// The one parameter of every generated kernel; CudaModule packs it.
template <int kInputs, int kScalars = 0>
struct Call {
  Buffer out;
  i64 frames;
  i64 fresh;
  u8* work;
  Status* status;
  Buffer in[kInputs > 0 ? kInputs : 1];
  u64 scalars[kScalars > 0 ? kScalars : 1];  // the bits of an expression's constants
};

#define FLOWRUN_KERNEL(name, ...) \
  extern "C" __global__ void name(const __grid_constant__ Call<__VA_ARGS__> call)

FLOWRUN_INLINE i64 thread_number() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
FLOWRUN_INLINE i64 thread_count() { return i64(gridDim.x) * blockDim.x; }

// Moves a value of any size between the lanes of a full warp.
template <class T>
FLOWRUN_INLINE T shuffle(T value, int from_lane) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (u32& word : words) word = __shfl_sync(~0U, word, from_lane);
  memcpy(&value, words, sizeof value);
  return value;
}

// The sum over this lane and those before it, in a full warp.
template <class T>
FLOWRUN_INLINE T warp_prefix_sum(T value) {
  const int lane = threadIdx.x % 32;
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = shuffle(value, lane - distance);
    if (lane >= distance) value += earlier;
  }
  return value;
}
