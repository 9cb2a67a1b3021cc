// What comes before a user's source, on both devices. It keeps out of the global namespace, except
// to give each device the other's everyday names.
#ifdef __CUDACC_RTC__

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846

#else

#include <math.h>
#include <stdint.h>
#include <string.h>

#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline

struct float2 {
  float x, y;
};
struct double2 {
  double x, y;
};
inline float2 make_float2(float x, float y) { return {x, y}; }
inline double2 make_double2(double x, double y) { return {x, y}; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
// As on a GPU, a NaN gives way to a number.
inline auto min(auto a, auto b) { return b < a || a != a ? b : a; }
inline auto max(auto a, auto b) { return a < b || a != a ? b : a; }

#endif

namespace flowrun {

// An entry may take this last.
struct Position {
  long frame;    // absolute; for a __global__ function, the chunk's first
  long element;  // the same place in the flattened output
  long frames;   // that this call covers
};

template <class T>
struct Table {
  const T* data;
  long size;

  operator const T*() const { return data; }
};

}  // namespace flowrun
