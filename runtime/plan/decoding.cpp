#include "runtime/plan/decoding.hpp"

#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/io/tiled_source.hpp"

namespace flowrun {
namespace {

std::string obstacle_in(const StoredPart& part) {
  const StoredArray& array = *part.array;
  if (array.make) return "its format has more to do than undo codecs";
  if (part.convert) return "its values are unpacked";
  if (array.grid.tile_bytes() > TileTasks::kLargestTile)
    return fmt::format("its chunks are larger than {}", size_text(TileTasks::kLargestTile));
  if (array.grid.shape.size() >= decoders::Rearrangement::kMostLegs) return "it has too many axes";
  const std::optional<std::string> codec =
      TileTasks::obstacle_in(array.codecs, array.grid.tile_bytes());
  return codec ? fmt::format("the GPU can't undo its {}", *codec) : "";
}

// A slot may take a tenth of the GPU's room for its batch, and much less of the host's. Each thread
// that fetches tiles also pins room for two.
TaskBatch::Capacity largest_batch_of(const TiledArray& array, Footprint room) {
  constexpr int64_t kEnoughToFillAGpu = 2 * GiB;
  DecodingRoom one{{1, 0, 0}};
  TaskBatch::Capacity& batch = one.batch;
  for (const StoredPart& part : array.parts()) {
    batch.tile_bytes = std::max(batch.tile_bytes, part.array->grid.tile_bytes());
    batch.passes = std::max(batch.passes, TileTasks::most_rearrangements(part.array->codecs));
  }
  const int64_t tiles =
      std::min({std::min(room.device / 10, kEnoughToFillAGpu) / one.device_bytes(),
                room.host / 128 / batch.bytes(), array.tiles()});
  return {one.pitch() <= room.host / 16 ? tiles : 0, batch.tile_bytes, batch.passes};
}

}  // namespace

bool decodes_on_gpu(const Instance& instance) {
  return instance.decoding && instance.decoding->obstacle.empty();
}

DecodingRoom room_to_decode(const Instance& instance) {
  constexpr double kRounding = 1e-6;
  TaskBatch::Capacity batch = instance.decoding->largest_batch;
  const double tiles =
      instance.decoding->tiles_per_element * static_cast<double>(instance.capacity);
  batch.tiles =
      std::llround(std::clamp(std::ceil(tiles - kRounding), 1.0, static_cast<double>(batch.tiles)));
  return {batch};
}

std::string obstacle_to_decoding(const Value& value, const Settings& settings, Footprint room) {
  const TiledArray& array = value.tiles->array();
  if (settings.decode != Decode::device) return "`decode` doesn't ask for it";
  for (const StoredPart& part : array.parts()) {
    if (std::string obstacle = obstacle_in(part); !obstacle.empty()) return obstacle;
  }
  if (info(value.dtype).bits % (8 * array.item_bytes()) != 0) return "its items are read in parts";
  if (settings.transfer == Transfer::mapped || settings.transfer == Transfer::pageable)
    return "`transfer` rules out staging";
  return largest_batch_of(array, room).tiles == 0 ? "its chunks are too large for the caps" : "";
}

void choose_decoders(const Graph& graph, std::span<Segment> segments, const Settings& settings,
                     Footprint room) {
  if (settings.decode != Decode::device) return;
  for (Segment& segment : segments) {
    for (Instance& instance : segment.instances) {
      const Value& value = graph.values[instance.value];
      if (value.tiles == nullptr) continue;
      const TiledSource& source = *value.tiles;
      const TiledArray& array = source.array();
      Decoding decoding{obstacle_to_decoding(value, settings, room), largest_batch_of(array, room)};
      if (decoding.obstacle.empty() && segment.place == Place::cpu)
        decoding.obstacle = "no kernel on a GPU reads it";
      const double bytes = static_cast<double>(elements(source.shape()) * array.item_bytes());
      decoding.tiles_per_element = source.coverage() * static_cast<double>(array.tiles()) / bytes *
                                   info(value.dtype).bits / 8;
      instance.decoding = std::make_shared<Decoding>(std::move(decoding));
    }
  }
}

}  // namespace flowrun
