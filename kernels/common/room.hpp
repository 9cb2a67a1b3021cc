#pragma once

#include "runtime/base/text.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// The bytes that an op's tiles may take on its device, all of those in flight together. On a GPU,
// `host_share` of them may need a buffer in host memory too.
inline int64_t room_for_tiles(const Builder::Site& site, double host_share) {
  constexpr int64_t kLeast = 8 * KiB;
  const auto [device, host] = site.grain.room;
  if (site.place == Place::cpu) return std::max(kLeast, host / 2);
  const double by_host = static_cast<double>(host) / 2 / host_share;
  return std::max(kLeast,
                  static_cast<int64_t>(std::min(0.86 * static_cast<double>(device), by_host)));
}

// A guess, since the plan that decides it depends on the op's choices.
inline bool spills_to_disk(const Builder::Site& site, double bytes) {
  return bytes > static_cast<double>(site.grain.room.host) / 2;
}

inline constexpr int64_t kRunOnADisk = 32 * KiB;

// What it costs to begin a run of a gathered stream, as the bytes that could be read meanwhile.
inline double cost_of_a_run(const Builder& graph, const Stream& in) {
  constexpr double kInMemory = 128;
  if (!graph.is_seekable(in)) return kInMemory;
  const std::optional<Exposed> array = graph.origin(in).source->exposed();
  if (graph.is_on_disk(in) || is_on_a_gpu(array)) return kRunOnADisk;
  return array || graph.origin(in).spill ? kInMemory : 2 * KiB;
}

// The bytes of one element, as stored and in the dtype that it is used in, if that is another.
inline int64_t bytes_to_use(const Builder& graph, const Stream& in, DType dtype) {
  const bool seekable = graph.is_seekable(in);
  const DType stored = seekable ? graph.origin(in).dtype : in.dtype();
  const bool as_it_is = stored == dtype && !(seekable && graph.origin(in).swapped);
  return bytes_of(stored, 1) + (as_it_is ? 0 : bytes_of(dtype, 1));
}

// Whether runs of its elements can be read where they are stored.
inline bool can_gather(const Builder& graph, const Stream& in) {
  return graph.is_seekable(in) && !is_stored_only(graph.origin(in).dtype);
}

// A stream whose elements can be gathered one by one, which those narrower than a byte can't.
inline Stream gatherable(Builder& graph, const Stream& in) {
  const bool packed = graph.is_seekable(in) && per_byte(graph.origin(in).dtype) > 1;
  return packed ? graph.spill(in) : graph.seekable(in);
}

}  // namespace flowrun
