#include <cub/device/device_radix_sort.cuh>

#include "kernels/sort/radix.hpp"
#include "runtime/device/cuda/check.hpp"

namespace flowrun::sort {
namespace {

template <class Key>
int sort_as(const RadixArrays& arrays, cudaStream_t stream) {
  cub::DoubleBuffer<Key> keys{static_cast<Key*>(arrays.keys[0]), static_cast<Key*>(arrays.keys[1])};
  cub::DoubleBuffer<unsigned> places{arrays.places[0], arrays.places[1]};
  auto bytes = static_cast<std::size_t>(arrays.work_bytes);
  check(places.Current() == nullptr
            ? cub::DeviceRadixSort::SortKeys(arrays.work, bytes, keys, arrays.count, 0, arrays.bits,
                                             stream)
            : cub::DeviceRadixSort::SortPairs(arrays.work, bytes, keys, places, arrays.count, 0,
                                              arrays.bits, stream),
        "to sort");
  return keys.selector;
}

}  // namespace

int radix_sort(const RadixArrays& arrays, void* stream) {
  const auto sort = arrays.bits > 32 ? sort_as<std::uint64_t> : sort_as<std::uint32_t>;
  return sort(arrays, static_cast<cudaStream_t>(stream));
}

}  // namespace flowrun::sort
