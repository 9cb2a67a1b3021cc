// What kernels are handed. NVRTC compiles this file too, so it includes nothing.
#pragma once

namespace flowrun {

using b8 = unsigned char;  // a truth value, 0 or 1
using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long;
using i64 = long;
using f32 = float;
using f64 = double;

// The elements [begin, end) of a flattened stream. Until the stream's end is known, `total` is a
// lower bound that lies past everything the chunk reads.
struct Buffer {
  u8* data;
  i64 begin, end, total;

  template <class T>
  T* at(i64 element) const {
    return reinterpret_cast<T*>(data) + (element - begin);
  }
};

// What one step found in one chunk. It starts as zeros.
struct Status {
  unsigned long long clipped;
  i64 produced;  // elements, from a step whose output length varies
  u64 overflow;
};

}  // namespace flowrun
