// The lanes of hmm_rows.cuh on a GPU, where they are the threads of a warp. It follows
// kRowRegisters, the number of a thread's registers that a row and its transitions may take.
using namespace flowrun::hmm;

#define FLOWRUN_LANES __forceinline__
#define FLOWRUN_UNROLL _Pragma("unroll")

using Floats = f32;
constexpr int kDeepestInRegisters = kDeepest;

constexpr f32 infinity() { return __builtin_bit_cast(f32, 0x7f800000U); }
FLOWRUN_LANES u32 bits_of(f32 value) { return __float_as_uint(value); }
FLOWRUN_LANES f32 float_of(u32 bits) { return __uint_as_float(bits); }

FLOWRUN_LANES int own_lane() { return threadIdx.x % kLanes; }
FLOWRUN_LANES void sync_lanes() { __syncwarp(); }
FLOWRUN_LANES bool any_lane(bool holds) { return __any_sync(~0U, holds); }
// Unlike +=, it doesn't wait for the old value.
FLOWRUN_LANES void add_to(f32& sum, f32 term) { atomicAdd(&sum, term); }

template <class Work>
FLOWRUN_LANES void each_lane(Work work) {
  sync_lanes();
  work(own_lane());
  sync_lanes();
}

FLOWRUN_LANES Floats splat(f32 value) { return value; }
// This lane's part of an array. Were the sum not hidden, the compiler would mix the lane into each
// constant offset, and work out a 64-bit address for every load.
template <class T>
FLOWRUN_LANES T* own(T* array) {
  array += own_lane();
  asm("" : "+l"(array));
  __builtin_assume(__isGlobal(array));
  return array;
}

// These take the k-th set of kLanes values of an array.
FLOWRUN_LANES Floats load(const f32* from, int k) { return own(from)[k * kLanes]; }
FLOWRUN_LANES void store(f32* to, int k, Floats value) { own(to)[k * kLanes] = value; }
template <class T>
FLOWRUN_LANES Floats constant(const T* from, int k) {
  return __ldg(own(from) + k * kLanes);
}
FLOWRUN_LANES void prefetch(const void* from, int k) {
  const f32* at = own(static_cast<const f32*>(from)) + k * kLanes;
  asm volatile("prefetch.global.L1 [%0];" ::"l"(__cvta_generic_to_global(at)));
}

// Keeps the compiler from holding a large table in registers, which would spill. It can't know that
// `changing` is never NaN.
FLOWRUN_LANES const f32* reloaded(const f32* table, Floats changing) {
  return table + (changing != changing ? 1 : 0);
}

FLOWRUN_LANES Floats mul_add(Floats a, Floats b, Floats c) { return fmaf(a, b, c); }
FLOWRUN_LANES Floats larger(Floats a, Floats b) { return fmaxf(a, b); }
FLOWRUN_LANES Floats smaller(Floats a, Floats b) { return fminf(a, b); }
FLOWRUN_LANES Floats if_positive(Floats test, Floats yes, Floats no) { return test > 0 ? yes : no; }

template <int kBy>
FLOWRUN_LANES Floats shift(Floats value, f32 fill) {
  const int from = own_lane() - kBy;
  const Floats moved = __shfl_sync(~0U, value, from);
  return from >= 0 && from < kLanes ? moved : fill;
}

FLOWRUN_LANES f32 sum_of(Floats all) {
  for (int apart = kLanes / 2; apart > 0; apart /= 2) all += __shfl_xor_sync(~0U, all, apart);
  return all;
}

FLOWRUN_LANES f32 largest_of(Floats all) {
#if __CUDA_ARCH__ >= 800
  // Flipping a negative float's other bits makes integers that sort as the floats do.
  const auto flipped = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
  return __int_as_float(flipped(__reduce_max_sync(~0U, flipped(__float_as_int(all)))));
#else
  for (int apart = kLanes / 2; apart > 0; apart /= 2)
    all = fmaxf(all, __shfl_xor_sync(~0U, all, apart));
  return all;
#endif
}

template <int kCount>
FLOWRUN_LANES void add_vectors(f32* sums, const f32* terms) {
  FLOWRUN_UNROLL
  for (int k = 0; k < kCount; k += 4) {
    const float4 four = *reinterpret_cast<const float4*>(terms + k);
    sums[k] += four.x;
    sums[k + 1] += four.y;
    sums[k + 2] += four.z;
    sums[k + 3] += four.w;
  }
}

// Gives each item of the batch to a warp. The inputs are the batch and the tables.
template <auto kWork>
FLOWRUN_LANES void each_item(const Call<2>& call) {
  const auto& batch = *reinterpret_cast<const Batch*>(call.in[0].data);
  for (i64 k = thread_number() / kLanes; k < batch.count; k += thread_count() / kLanes) {
    const BatchEntry entry = batch[k];
    kWork(*reinterpret_cast<const Tables*>(call.in[1].data), entry,
          Target{batch.data(entry), entry.size}, call.work + entry.work,
          call.out.data + entry.result);
  }
}
