#pragma once

#include <deque>

#include "runtime/engine/device_executor.hpp"
#include "runtime/io/tiled_source.hpp"
#include "runtime/plan/decoding.hpp"

namespace flowrun {

// Fills the buffers of a GPU's chunk whose route is `decoded`, a batch of tiles at a time. The
// stored bytes cross the bus, and kernels decode them and put them in place.
//
// A tile that the GPU can't take is decoded by the CPU's library as it is fetched, and crosses
// whole. One that the GPU rejects goes that way in the next batch, which settles it.
//
// A Pipeline owns it, and calls it for a slot from the stage that has that slot.
class DeviceDecoding {
 public:
  DeviceDecoding(Context& context, DeviceExecutor& executor);

  // Once the executor has found what the chunk must upload.
  void begin(Slot& slot);
  // Starts a batch. Returns the work of fetching it, which several threads may share.
  std::vector<std::function<void()>> fetch(Slot& slot);
  void decode(Slot& slot, const Later& later);
  // After those kernels. Returns whether the chunk needs another batch.
  bool end_batch(Slot& slot);

 private:
  struct Tile {
    int64_t number;  // among the chunk's copies
    // What crosses the bus for the GPU to decode; nothing if the CPU decodes it.
    std::optional<int64_t> stored_bytes;
  };

  // One instance in one slot.
  struct Decoder {
    Decoder(const Slot& slot, size_t index, const Instance& layout, const TiledSource& tiles);

    size_t instance;
    const TiledSource& source;
    DecodingRoom room;
    u8* memory;  // on the GPU
    TaskBatch tasks;

    TiledArray::Copies copies;
    int64_t taken = 0;  // of those, by the batches so far
    std::vector<Tile> batch;
  };

  std::deque<Decoder>& decoders_of(const Slot& slot) {
    return decoders_[&slot - executor_.slots().data()];
  }
  void fetch_run(Slot& slot, Decoder& decoder, Range tiles);
  static int64_t stage_tile(Decoder& decoder, int64_t k, Bytes room, const u8* on_gpu);

  Context& context_;
  DeviceExecutor& executor_;
  std::vector<std::deque<Decoder>> decoders_;
};

}  // namespace flowrun
