// Where a plan's stored tiles are decoded, and what that takes on a GPU.
#pragma once

#include "runtime/io/codecs/task_batch.hpp"
#include "runtime/job/settings.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

// What a slot holds to decode a batch of tiles. On the GPU, that is the tasks and two buffers for
// each tile; the stored bytes arrive packed in the first ones. The host has only the tasks.
struct DecodingRoom {
  TaskBatch::Capacity batch;

  // It allows for a tile that its codecs have made a little larger.
  int64_t pitch() const { return round_up(batch.tile_bytes + batch.tile_bytes / 128 + 1024, 256); }
  int64_t buffer_offset(int side, int64_t tile) const {
    return round_up(batch.bytes(), 256) + (side * batch.tiles + tile) * pitch();
  }
  int64_t device_bytes() const { return buffer_offset(2, 0); }
};

// For one instance of a tiled value.
struct Decoding {
  std::string obstacle{};  // why it is left to the CPU after all, if it is
  TaskBatch::Capacity largest_batch{};
  double tiles_per_element = 0;
};

// Whether the instance's tiles are decoded on the GPU, in a layout that has a bus.
bool decodes_on_gpu(const Instance& instance);
// A chunk that has more tiles than this room takes several batches.
DecodingRoom room_to_decode(const Instance& instance);

// What keeps a GPU from decoding a tiled value, as words that follow "since"; or else empty.
std::string obstacle_to_decoding(const Value& value, const Settings& settings, Footprint room);

// Sets each instance's `decoding`.
void choose_decoders(const Graph& graph, std::span<Segment> segments, const Settings& settings,
                     Footprint room);

}  // namespace flowrun
