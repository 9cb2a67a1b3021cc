// Calls the user's entry. The generated source before this defines Out, kOutSize, kOperands,
// kParams and the FLOWRUN_ macros that name the entry and list its arguments.
namespace flowrun::driver {

// KernelStep packs this.
struct Call {
  long first, frames;
  Out* out;
  const void* in[kOperands];
  long params[kParams];
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class T>
constexpr bool kFloat = kSame<T, float> || kSame<T, double>;
template <class T>
constexpr bool kInteger = requires(T value) { value % 2; };

// A param converts only to a type that can hold it.
template <long kLimit>
struct Whole {
  long value;

  template <class T>
    requires(kFloat<T> ||
             (kInteger<T> && long(T(kLimit)) == kLimit && (T(kLimit) < 0) == (kLimit < 0)))
  operator T() const {
    return T(value);
  }
};

struct Real {
  long bits;

  template <class T>
    requires kFloat<T>
  operator T() const {
    double value;
    memcpy(&value, &bits, sizeof value);
    return T(value);
  }
};

struct Mismatch {};

template <class... Arguments>
auto invoke(Position at, Arguments... arguments) {
  if constexpr (requires { FLOWRUN_ENTRY(arguments..., at); }) {
    return FLOWRUN_ENTRY(arguments..., at);
  } else if constexpr (requires { FLOWRUN_ENTRY(arguments...); }) {
    return FLOWRUN_ENTRY(arguments...);
  } else {
    return Mismatch{};
  }
}

inline void note_frame([[maybe_unused]] long frame) {
#ifdef FLOWRUN_STDIO_FRAMES
  set_frame(frame);
#endif
}

#ifdef FLOWRUN_GLOBAL

inline auto by_chunk(const Call& call) {
  [[maybe_unused]] constexpr long frame = 0;
  note_frame(-1);  // only the kernel knows which frame a thread has
  return invoke({call.first, call.first * kOutSize, call.frames}, FLOWRUN_FRAMES, call.out,
                call.frames * kOutSize FLOWRUN_EXTRAS);
}

constexpr bool kCallable = kSame<decltype(by_chunk({})), void>;
constexpr bool kResultFits = true;

inline void run(const Call& call, long, long) { by_chunk(call); }

#else

// The frames of a call, and where each lies in the stream. Those of a batch are its records.
#ifdef FLOWRUN_RAGGED
inline const Batch& batch(const Call& call) { return *static_cast<const Batch*>(call.in[0]); }
inline long frames_of(const Call& call) { return batch(call).count; }
inline long number_of(const Call& call, long frame) { return batch(call)[frame].number; }
#else
inline long frames_of(const Call& call) { return call.frames; }
inline long number_of(const Call& call, long frame) { return call.first + frame; }
#endif

inline auto by_frame(const Call& call, long frame) {
  const long number = number_of(call, frame);
  note_frame(number);
  return invoke({number, number * kOutSize, 1}, FLOWRUN_FRAMES,
                call.out + frame * kOutSize FLOWRUN_EXTRAS);
}

inline auto by_element(const Call& call, long i) {
  const long frame = i / kOutSize;
  const long number = number_of(call, frame);
  note_frame(number);
  return invoke({number, (number - frame) * kOutSize + i, 1}, FLOWRUN_ELEMENTS FLOWRUN_EXTRAS);
}

// Nothing is truncated or wrapped on its way into the output.
template <class T, class Out>
constexpr bool fits() {
  if constexpr (kInteger<T> && kInteger<Out>) {
    const bool same_sign = (T(-1) < 0) == (Out(-1) < 0);
    return kSame<T, Out> || kSame<T, bool> ||
           (same_sign && sizeof(T) == sizeof(Out) && !kSame<Out, bool>) ||
           (sizeof(T) < sizeof(Out) && (same_sign || T(-1) > 0));
  } else {
    return kSame<T, Out> || (kFloat<Out> && (kFloat<T> || kInteger<T>));
  }
}

using Returned = decltype(by_element({}, 0));
constexpr bool kByFrame = kSame<decltype(by_frame({}, 0)), void>;
constexpr bool kCallable = kByFrame || !(kSame<Returned, Mismatch> || kSame<Returned, void>);
constexpr bool kResultFits = kByFrame || !kCallable || fits<Returned, Out>();

// A template, so that the form that doesn't apply isn't compiled.
template <class Index>
void run(const Call& call, Index thread, Index threads) {
  if constexpr (kByFrame) {
    for (Index frame = thread; frame < frames_of(call); frame += threads) by_frame(call, frame);
  } else if constexpr (kCallable && kResultFits) {
    for (Index i = thread; i < frames_of(call) * kOutSize; i += threads)
      call.out[i] = by_element(call, i);
  }
}

#endif

#ifdef __CUDACC_RTC__

extern "C" __attribute__((global)) void FLOWRUN_BOUNDS flowrun_entry(const Call call) {
  run(call, long(blockIdx.x) * blockDim.x + threadIdx.x, long(gridDim.x) * blockDim.x);
}

// For the frames beyond the stream's ends, between two steps.
struct FrameCopy {
  Out* to;
  const Out* from;
  long count, step;
};

extern "C" __attribute__((global)) void flowrun_copy(const FrameCopy copy) {
  for (long i = long(blockIdx.x) * blockDim.x + threadIdx.x; i < copy.count * kOutSize;
       i += long(gridDim.x) * blockDim.x)
    copy.to[i] = copy.from ? copy.from[i / kOutSize * copy.step * kOutSize + i % kOutSize] : Out{};
}

#else

// Returns false after a failed assertion, which the service has been told of.
extern "C" __attribute__((visibility("default"))) bool flowrun_entry(const Call* given) {
  Call call;
  memcpy(&call, given, sizeof call);  // a copy can't alias the output, so the loop vectorises
#ifdef FLOWRUN_STDIO_FRAMES
  try {
    run(call, 0L, 1L);
  } catch (const hostcall::AssertionFailed&) {
    return false;
  }
#else
  run(call, 0L, 1L);
#endif
  return true;
}

#endif

}  // namespace flowrun::driver
