#include "runtime/engine/device_decoding.hpp"

#include "runtime/base/stop.hpp"

namespace flowrun {

DeviceDecoding::Decoder::Decoder(const Slot& slot, size_t index, const Instance& layout,
                                 const TiledSource& tiles)
    : instance{index},
      source{tiles},
      room{room_to_decode(layout)},
      memory{slot.device + layout.work_offset},
      tasks{room.batch, slot.host + layout.host_offset, memory} {}

DeviceDecoding::DeviceDecoding(Context& context, DeviceExecutor& executor)
    : context_{context}, executor_{executor}, decoders_(executor.slots().size()) {
  const std::vector<Instance>& instances = executor.layout().instances;
  for (const Slot& slot : executor.slots()) {
    for (size_t k = 0; k < instances.size(); ++k) {
      if (instances[k].route != Route::decoded) continue;
      const TiledSource& source = *context.graph.values[instances[k].value].tiles;
      decoders_of(slot).emplace_back(slot, k, instances[k], source);
    }
  }
}

void DeviceDecoding::begin(Slot& slot) {
  for (Decoder& decoder : decoders_of(slot)) {
    TiledSource::Filling filling;
    for (const auto& [k, bytes] : slot.uploads) {
      if (k != decoder.instance) continue;
      u8* const to = slot.buffers[k].data + (bytes.begin - executor_.chunk_bytes(slot, k).begin);
      decoder.source.add_range(bytes.begin, {to, static_cast<size_t>(bytes.size())}, filling);
    }
    std::vector<DeviceCopy> zeros;
    for (const Bytes padded : filling.zeros)
      zeros.push_back({padded.data(), nullptr, std::ssize(padded)});
    if (!zeros.empty()) slot.lane->copy_within(zeros);
    decoder.copies = decoder.source.copies_for(filling);
    decoder.taken = 0;
    decoder.batch.clear();
  }
}

std::vector<std::function<void()>> DeviceDecoding::fetch(Slot& slot) {
  constexpr int64_t kLongestRun = 8 * MiB;  // of decoded bytes
  constexpr int64_t kFewestRuns = 8;
  std::vector<std::function<void()>> runs;
  slot.lane->record(*slot.marks[Slot::started]);
  for (Decoder& decoder : decoders_of(slot)) {
    std::vector<Tile>& batch = decoder.batch;
    while (std::ssize(batch) < decoder.room.batch.tiles && decoder.taken < decoder.copies.size())
      batch.push_back({decoder.taken++, 0});
    const int64_t count = std::ssize(batch);
    decoder.tasks.start(count);
    const int64_t run = std::min(ceil_div(kLongestRun, decoder.room.batch.tile_bytes),
                                 ceil_div(count, kFewestRuns));
    for (int64_t k = 0; k < count; k += run) {
      const Range tiles{k, std::min(k + run, count)};
      runs.emplace_back([this, &slot, &decoder, tiles] { fetch_run(slot, decoder, tiles); });
    }
  }
  return runs;
}

// Neighbouring tiles share a piece, and are packed into the start of their own buffers.
void DeviceDecoding::fetch_run(Slot& slot, Decoder& decoder, Range tiles) {
  constexpr int64_t kAlignment = 16;
  const Gpu& gpu = executor_.gpu();
  const double begin = now();
  double reading = 0;
  u8* const first = decoder.memory + decoder.room.buffer_offset(0, tiles.begin);
  u8* to = first;
  const auto fill = [&](Bytes piece) {
    reading -= now();
    int64_t used = 0;
    while (!tiles.empty() && used < gpu.staging->piece_bytes()) {
      throw_if_stopping();
      const Bytes room = piece.subspan(used, decoder.room.pitch());
      used += round_up(stage_tile(decoder, tiles.begin++, room, to + used), kAlignment);
    }
    reading += now();
    return used;
  };
  while (!tiles.empty()) to += gpu.staging->upload(*slot.lane, to, fill);
  context_.meters.add_bytes(Stage::upload, to - first);
  context_.meters.add_work(Stage::read, reading, gpu.feeder_count);
  context_.meters.add_work(Stage::upload, now() - begin - reading, gpu.feeder_count);
}

// Puts the batch's k-th tile in `room`, and lists its tasks. Returns how many bytes that took.
int64_t DeviceDecoding::stage_tile(Decoder& decoder, int64_t k, Bytes room, const u8* on_gpu) {
  Tile& tile = decoder.batch[k];
  TiledArray& array = decoder.source.array();
  const TiledArray::TileCopy copy = decoder.copies[tile.number];
  const StoredArray& stored = *copy.part->array;
  const int64_t tile_bytes = stored.grid.tile_bytes();
  const TileTasks::Memory memory{on_gpu,
                                 {decoder.memory + decoder.room.buffer_offset(1, k),
                                  decoder.memory + decoder.room.buffer_offset(0, k)}};
  std::optional<TileTasks> tasks;
  if (const auto fetched = tile.stored_bytes ? array.fetch(copy, room) : std::nullopt)
    tasks = TileTasks::of(stored.codecs, fetched->stored, fetched->decoded_bytes, memory);
  if (tasks) {
    tile.stored_bytes = std::ssize(tasks->stored);
  } else {
    tile.stored_bytes.reset();
    array.decode(copy, room.first(tile_bytes));
    tasks = TileTasks::of({}, room.first(tile_bytes), tile_bytes, memory);
  }
  tasks->deliver(copy.from, copy.legs, array.item_bytes(), copy.to);
  decoder.tasks.add(k, *tasks);
  return std::ssize(tasks->stored);
}

void DeviceDecoding::decode(Slot& slot, const Later& later) {
  slot.lane->record(*slot.marks[Slot::uploaded]);
  for (Decoder& decoder : decoders_of(slot)) {
    if (!decoder.batch.empty()) decoder.tasks.enqueue(*slot.lane);
  }
  slot.lane->record(*slot.marks[Slot::computed]);
  slot.lane->record(*slot.marks[Slot::downloaded]);
  executor_.gpu().completion->watch(*slot.marks[Slot::downloaded], later());
}

bool DeviceDecoding::end_batch(Slot& slot) {
  executor_.meter(slot, slot.marks);
  bool has_more = false;
  for (Decoder& decoder : decoders_of(slot)) {
    TiledArray& array = decoder.source.array();
    std::vector<Tile> rejected;
    for (int64_t k = 0; k < std::ssize(decoder.batch); ++k) {
      const Tile& tile = decoder.batch[k];
      if (!tile.stored_bytes) continue;
      if (decoder.tasks.is_rejected(k)) {
        rejected.push_back({tile.number, std::nullopt});
      } else {
        ++array.tiles_decoded_on_device;
        array.stored_bytes_read += *tile.stored_bytes;
      }
    }
    decoder.batch = std::move(rejected);
    has_more = has_more || !decoder.batch.empty() || decoder.taken < decoder.copies.size();
  }
  return has_more;
}

}  // namespace flowrun
