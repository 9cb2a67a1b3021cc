#pragma once

#include <cstdint>

namespace flowrun::sort {

// Two arrays of keys, and perhaps two of their places. The first of each holds the data.
struct RadixArrays {
  void* keys[2];  // of 32 bits, or of 64 if `bits` is more
  unsigned* places[2];
  int count;
  int bits;
  void* work;
  std::int64_t work_bytes;
};

// A bound on what CUB asks for, which it tells only once there is a GPU.
constexpr std::int64_t radix_work_bytes(std::int64_t count) { return count + 32768; }

// Enqueues CUB's stable sort, and returns which of the two arrays will hold the result.
int radix_sort(const RadixArrays& arrays, void* stream);

}  // namespace flowrun::sort
