// All that differs between a GPU thread and a CPU thread: atomics, waiting, and thread groups.
#pragma once

#include <flowrun/hostcall/protocol.hpp>

#ifndef __CUDACC__
#include <sched.h>

#include <ctime>
#endif

// Each module has its own link, which the host fills in before the first launch.
extern "C" {
#if defined(__CUDACC_RDC__)
inline __constant__ flowrun::hostcall::Link flowrun_stdio;
#elif defined(__CUDACC__)
__constant__ flowrun::hostcall::Link flowrun_stdio;
#else
// Not an inline variable: the loader would merge those across separately opened libraries.
__attribute__((weak, visibility("protected"))) flowrun::hostcall::Link flowrun_stdio;
#endif
}

namespace flowrun::hostcall {

struct alignas(16) Vector {
  Word low;
  Word high;
};

/// The calling thread alone. A group's members all make the same calls; rank 0 talks to the host.
struct Alone {
  FLOWRUN_DEVICE static unsigned rank() { return 0; }
  FLOWRUN_DEVICE static unsigned size() { return 1; }
  FLOWRUN_DEVICE static void sync() {}
  /// Rank 0's value.
  FLOWRUN_DEVICE static Word share(Word value) { return value; }
  /// The sum over the lower ranks.
  FLOWRUN_DEVICE static Word sum_before(Word value, Word& total) {
    total = value;
    return 0;
  }
};

#ifdef __CUDACC__

// Keeps the kernel's own code small and its rarely taken paths out of the way.
#define FLOWRUN_DEVICE_CALL __device__ __noinline__ inline
#define FLOWRUN_UNROLL _Pragma("unroll")
#define FLOWRUN_NO_UNROLL _Pragma("unroll 1")

/// Copies with one load and one store.
template <class Unit>
FLOWRUN_DEVICE void copy_aligned(void* to, const void* from) {
  *static_cast<Unit*>(to) = *static_cast<const Unit*>(from);
}

FLOWRUN_DEVICE Word load_from_host(const Word* from) {
  Word value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

/// Two words that vouch for themselves; it orders nothing else.
FLOWRUN_DEVICE Vector load_pair_from_host(const Word* from) {
  Vector value;
  asm volatile("ld.relaxed.sys.v2.u64 {%0, %1}, [%2];"
               : "=l"(value.low), "=l"(value.high)
               : "l"(from)
               : "memory");
  return value;
}

/// Earlier writes reach the host first only if fence_for_host() comes between.
FLOWRUN_DEVICE void store_to_host(Word* to, Word value) {
  asm volatile("st.relaxed.sys.u64 [%0], %1;" : : "l"(to), "l"(value) : "memory");
}

FLOWRUN_DEVICE void fence_for_host() { asm volatile("fence.acq_rel.sys;" : : : "memory"); }

FLOWRUN_DEVICE Word load_acquire(const Word* from) {
  Word value;
  asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

FLOWRUN_DEVICE void store_release(Word* to, Word value) {
  asm volatile("st.release.gpu.u64 [%0], %1;" : : "l"(to), "l"(value) : "memory");
}

/// Orders earlier accesses only if fence_for_device() comes between.
FLOWRUN_DEVICE Word fetch_add(Word* to, Word value) { return atomicAdd(to, value); }

FLOWRUN_DEVICE void fence_for_device() { asm volatile("fence.acq_rel.gpu;" : : : "memory"); }

FLOWRUN_DEVICE void sleep_for(unsigned nanoseconds) { __nanosleep(nanoseconds); }

/// Between two looks at the host. The trip across the bus is pause enough.
FLOWRUN_DEVICE void relax() {}

FLOWRUN_DEVICE unsigned thread_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

FLOWRUN_DEVICE unsigned threads_per_block() { return blockDim.x * blockDim.y * blockDim.z; }

/// Some lanes of one warp.
class Lanes {
 public:
  __device__ explicit Lanes(unsigned mask) : mask_{mask} {}

  __device__ unsigned rank() const { return __popc(mask_ & ((1U << lane()) - 1)); }
  __device__ unsigned size() const { return __popc(mask_); }
  __device__ void sync() const { __syncwarp(mask_); }

  __device__ Word share(Word value) const {
    sync();  // a shuffle alone orders no memory
    return __shfl_sync(mask_, value, __ffs(mask_) - 1);
  }

  __device__ Word sum_before(Word value, Word& total) const {
    Word before = 0;
    total = 0;
    for (unsigned rest = __ballot_sync(mask_, value != 0); rest != 0; rest &= rest - 1) {
      const unsigned other = __ffs(rest) - 1;
      const Word theirs = __shfl_sync(mask_, value, other);
      if (other < lane()) before += theirs;
      total += theirs;
    }
    return before;
  }

 private:
  __device__ static unsigned lane() { return thread_in_block() % 32; }

  unsigned mask_;
};

/// The lanes that are here together with equal keys, or just the caller if it wants to be `alone`.
FLOWRUN_DEVICE Lanes gather(bool alone, Word header, Word signature, const char* format) {
  // Equal addresses in local memory name a different string in each thread.
  alone = alone || (format != nullptr && __isLocal(format));
  const unsigned here = __activemask();
  unsigned same = __match_any_sync(here, alone ? ~Word{thread_in_block()} : header);
  same &= __match_any_sync(here, signature);
  same &= __match_any_sync(here, reinterpret_cast<Word>(format));
  return Lanes{same};
}

FLOWRUN_DEVICE Lanes whole_warp() {
  const unsigned lanes = threads_per_block() - thread_in_block() / 32 * 32;
  return Lanes{lanes >= 32 ? ~0U : (1U << lanes) - 1};
}

struct WholeBlock {
  FLOWRUN_DEVICE static unsigned rank() { return thread_in_block(); }
  FLOWRUN_DEVICE static unsigned size() { return threads_per_block(); }
  FLOWRUN_DEVICE static void sync() { __syncthreads(); }

  FLOWRUN_DEVICE static Word share(Word value) {
    __shared__ Word shared;
    if (rank() == 0) shared = value;
    sync();
    value = shared;
    sync();
    return value;
  }
};

FLOWRUN_DEVICE WholeBlock whole_block() { return {}; }

FLOWRUN_DEVICE int& thread_error() {
  static __device__ int unconnected;
  if (flowrun_stdio.state == nullptr) return unconnected;
  Word launch;
  asm("mov.u64 %0, %%gridid;" : "=l"(launch));
  const Word block = (Word{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  // The golden ratio spreads concurrent launches evenly over the table.
  const Word first = launch * (kErrorSlots * 618 / 1000);
  const Word slot = first + block * threads_per_block() + thread_in_block();
  return flowrun_stdio.state->errors[slot % kErrorSlots];
}

FLOWRUN_DEVICE long long& thread_frame() {
  __shared__ long long frames[1024];
  return frames[thread_in_block()];
}

#else  // On the CPU every thread is a warp and a block of its own.

#define FLOWRUN_DEVICE_CALL FLOWRUN_DEVICE
#define FLOWRUN_UNROLL
#define FLOWRUN_NO_UNROLL

template <class Unit>
FLOWRUN_DEVICE void copy_aligned(void* to, const void* from) {
  __builtin_memcpy(to, from, sizeof(Unit));
}

FLOWRUN_DEVICE Word load_acquire(const Word* from) {
  return __atomic_load_n(from, __ATOMIC_ACQUIRE);
}

FLOWRUN_DEVICE void store_release(Word* to, Word value) {
  __atomic_store_n(to, value, __ATOMIC_RELEASE);
}

FLOWRUN_DEVICE Word fetch_add(Word* to, Word value) {
  return __atomic_fetch_add(to, value, __ATOMIC_RELEASE);
}

FLOWRUN_DEVICE Word load_from_host(const Word* from) { return load_acquire(from); }

FLOWRUN_DEVICE Vector load_pair_from_host(const Word* from) {
  return {load_acquire(from), load_acquire(from + 1)};
}

// The stores do the fences' work, because ThreadSanitizer does not model fences.
FLOWRUN_DEVICE void store_to_host(Word* to, Word value) { store_release(to, value); }
FLOWRUN_DEVICE void fence_for_host() {}
FLOWRUN_DEVICE void fence_for_device() {}

/// The service may need this very core.
FLOWRUN_DEVICE void relax() { sched_yield(); }

FLOWRUN_DEVICE void sleep_for(unsigned nanoseconds) {
  constexpr unsigned kShortestSleep = 10'000;
  const timespec time{0, static_cast<long>(nanoseconds)};
  if (nanoseconds < kShortestSleep) {
    relax();
  } else {
    nanosleep(&time, nullptr);
  }
}

FLOWRUN_DEVICE Alone gather(bool /*alone*/, Word /*header*/, Word /*signature*/,
                            const char* /*format*/) {
  return {};
}

FLOWRUN_DEVICE Alone whole_warp() { return {}; }
FLOWRUN_DEVICE Alone whole_block() { return {}; }

FLOWRUN_DEVICE int& thread_error() {
  thread_local int error = 0;
  return error;
}

FLOWRUN_DEVICE long long& thread_frame() {
  thread_local long long frame = -1;
  return frame;
}

#endif

/// Sleeps twice as long each time, up to a limit.
class Backoff {
 public:
  FLOWRUN_DEVICE void wait() {
    sleep_for(nanoseconds_);
    if (nanoseconds_ < kLongest) nanoseconds_ *= 2;
  }

 private:
  static constexpr unsigned kLongest = 16384;

  unsigned nanoseconds_ = 128;
};

/// Whether any device thread has seen the abort flag. Stays off the bus.
FLOWRUN_DEVICE bool abort_seen() { return load_acquire(&flowrun_stdio.state->aborted) != 0; }

/// Asks the host, and passes a raised flag on to the threads that only watch abort_seen().
FLOWRUN_DEVICE bool abort_raised() {
  if (load_from_host(&flowrun_stdio.control->aborted) == 0) return false;
  store_release(&flowrun_stdio.state->aborted, 1);
  return true;
}

}  // namespace flowrun::hostcall
