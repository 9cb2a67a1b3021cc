#include "runtime/plan/bands.hpp"

#include "runtime/io/tiled_source.hpp"
#include "runtime/plan/builder.hpp"
#include "runtime/plan/decoding.hpp"
#include "runtime/plan/layout.hpp"

namespace flowrun {
namespace {

// The instances of each tiled value in each pass.
using Readers = std::map<std::pair<int, int>, int>;

Readers readers_in(const Graph& graph, std::span<const Segment> segments) {
  Readers readers;
  for (const Segment& segment : segments) {
    for (const Instance& instance : segment.instances) {
      if (graph.values[instance.value].tiles != nullptr)
        ++readers[{segment.level.pass, instance.value}];
    }
  }
  return readers;
}

int64_t period_of(const Value& value) {
  const int64_t bits = info(value.dtype).bits;
  return std::lcm(8 * value.tiles->period(), bits) / bits;
}

// Neighbouring chunks, whose pattern all others repeat.
bool chunks_overlap(const Graph& graph, const Segment& segment) {
  std::vector<Extent> lengths;
  graph.lengths.measure(lengths);
  for (int k = 0; k < std::ssize(lengths); ++k) lengths[k] = {graph.lengths.guess(k), true};
  const int64_t chunks = segment.ticks_to_cover(graph, [&](int length) {
    return lengths[length].count;
  }) / segment.quantum;
  for (const int64_t edge : {int64_t{1}, chunks / 2 + 1, std::max<int64_t>(chunks - 1, 1)}) {
    std::array<ChunkRanges, 2> sides;
    for (const int side : {0, 1}) {
      const int64_t first = (edge + side - 1) * segment.quantum;
      segment.infer(graph, {first, first + segment.quantum}, lengths, sides[side]);
    }
    for (size_t k = 0; k < segment.instances.size(); ++k) {
      const Range later = sides[1].instances[k];
      if (graph.values[segment.instances[k].value].tiles != nullptr && !later.empty() &&
          later.begin < sides[0].instances[k].end)
        return true;
    }
  }
  return false;
}

// A segment that only copies cuts its chunks wherever bands start.
bool try_whole_bands(const Graph& graph, Segment& segment, Footprint room) {
  constexpr int64_t kAmpleSlot = 64 * MiB;
  if (Instance& only = segment.instances[0]; segment.instances.size() == 1) {
    const Value& value = graph.values[only.value];
    segment.quantum = largest_band(value);
    only.granule = per_byte(value.dtype);
    only.has_uneven_bands = period_of(value) != segment.quantum;
    if (!only.has_uneven_bands) only.granule = segment.quantum;
    return true;
  }
  Segment banded = segment;
  lay_out(graph, banded, 1, Transfer::pinned);
  const int64_t least_ticks = banded.ticks;
  const int64_t least_bytes = banded.slot_bytes + banded.slot_host_bytes;
  int64_t bands = 0;
  int64_t held = 0;
  bool is_one_granule = false;
  for (Instance& instance : banded.instances) {
    const Value& value = graph.values[instance.value];
    is_one_granule |= value.step && !value.step->is<Streaming>();
    if (value.tiles == nullptr) continue;
    instance.granule = period_of(value);
    bands += value.tiles->largest_band();
  }
  banded.quantum = std::min(common_period(graph, banded),
                            std::max<int64_t>(1, segment.known_ticks(graph).value_or(kNoLimit)));
  if (banded.quantum >= kMaxElements || segment.rounds > 1) return false;
  lay_out(graph, banded, 1, Transfer::pinned);
  for (const Instance& instance : banded.instances) {
    const Value& value = graph.values[instance.value];
    if (value.tiles != nullptr) held += bytes_of(value.dtype, instance.capacity);
  }
  const bool on_gpu = segment.place == Place::cuda;
  const int64_t bytes = banded.slot_bytes + banded.slot_host_bytes;
  const bool fits = (on_gpu ? banded.slot_host_bytes : bytes) <= room.host / 3 &&
                    (!on_gpu || banded.slot_bytes <= room.device / 3);
  const bool is_modest = held <= std::max(bands, kAmpleSlot);
  const bool costs_nothing = banded.ticks == least_ticks && bytes <= least_bytes + bands;
  if (!(costs_nothing || (fits && is_modest && !is_one_granule)) || chunks_overlap(graph, banded))
    return false;
  segment = std::move(banded);
  return true;
}

// Gives the pass's readers of a value a ring in its place. The GPU fills that if it can decode the
// tiles, and is their only reader.
void add_ring(Graph& graph, std::vector<Segment>& segments, int pass, int value, Place place) {
  Value decoded = graph.values[value];
  decoded.level = {pass, 0};
  Value ring = decoded;
  ring.source = ring.store = std::make_shared<Store>();
  ring.tiles = nullptr;
  ring.external = false;
  const int first = static_cast<int>(graph.values.size());
  graph.values.insert(graph.values.end(), {decoded, ring});
  graph.outputs.push_back({.value = first,
                           .sink = sink_into(ring.store, nullptr),
                           .node = *decoded.nodes.begin(),
                           .store = ring.store});
  Output& output = graph.outputs.back();
  for (Segment& segment : segments) {
    for (Instance& instance : segment.instances) {
      if (segment.level.pass != pass || instance.value != value) continue;
      instance.value = first + 1;
      if (segment.place == Place::cpu) place = Place::cpu;
    }
  }
  output.copies = place == Place::cuda;
  segments.push_back({.level = {pass, -1},
                      .place = place,
                      .instances = {{first, {}, {}}},
                      .drains = {{static_cast<int>(graph.outputs.size()) - 1, 0}}});
  try_whole_bands(graph, segments.back(), {});
}

}  // namespace

int64_t start_of_band(const Value& value, int64_t element) {
  const int64_t bytes = value.tiles->start_of_band(element * info(value.dtype).bits / 8);
  return 8 * bytes / info(value.dtype).bits;
}

int64_t largest_band(const Value& value) {
  return ceil_div(8 * value.tiles->largest_band(), info(value.dtype).bits);
}

std::set<const TiledArray*> decoded_twice(const Graph& graph, std::span<const Segment> segments) {
  std::map<std::pair<int, const TiledArray*>, double> coverage;
  std::set<const TiledArray*> found;
  for (const auto& [use, count] : readers_in(graph, segments)) {
    const TiledSource& source = *graph.values[use.second].tiles;
    if ((coverage[{use.first, &source.array()}] += source.coverage()) > 1 + 1e-9)
      found.insert(&source.array());
  }
  return found;
}

void keep_to_bands(Graph& graph, std::vector<Segment>& segments, const Settings& settings,
                   Footprint room) {
  const Readers readers = readers_in(graph, segments);
  if (readers.empty()) return;
  const size_t given = segments.size();
  const auto decode_apart = [&](int pass, int value) {
    const bool suits_a_gpu = obstacle_to_decoding(graph.values[value], settings, room).empty();
    add_ring(graph, segments, pass, value, suits_a_gpu ? Place::cuda : Place::cpu);
  };
  for (const auto& [use, count] : readers) {
    if (count > 1) decode_apart(use.first, use.second);
  }
  for (size_t k = 0; k < given; ++k) {
    const Readers own = readers_in(graph, {&segments[k], 1});
    if (own.empty() || try_whole_bands(graph, segments[k], room)) continue;
    for (const auto& [use, count] : own) decode_apart(use.first, use.second);
  }
  std::set<int> passes;
  for (size_t k = given; k < segments.size(); ++k) passes.insert(segments[k].level.pass);
  for (Segment& segment : segments)
    segment.level.depth += passes.contains(segment.level.pass) ? 1 : 0;
  std::ranges::stable_sort(segments, {}, &Segment::level);
}

Stream Builder::tiles(const TiledSource& source, const StreamType& type, bool swapped) {
  for (int k = 0; k < std::ssize(graph_.values); ++k) {
    const TiledSource* known = graph_.values[k].tiles;
    if (known == nullptr || *known != source) continue;
    Stream same = stream_of(k, type.frame);
    same.length = type.length;
    return same;
  }
  const auto own = std::make_shared<TiledSource>(source);
  Stream stream = this->source(own, type, swapped);
  graph_.values[stream.backing].tiles = own.get();
  return stream;
}

Stream Builder::in_c_order(const TiledSource& source, const StreamType& type, bool swapped,
                           const std::function<Stream()>& make) {
  if (swapped) swapped_.insert(&source.array());
  const auto known =
      std::ranges::find_if(in_c_order_, [&](const auto& entry) { return *entry.second == source; });
  Stream stream = known == in_c_order_.end() ? make() : stream_of(known->first, type.frame);
  stream.length = type.length;
  in_c_order_.try_emplace(stream.backing, std::make_shared<TiledSource>(source));
  return stream;
}

const TiledSource* Builder::movable_tiles(int value) const {
  const auto found = in_c_order_.find(value);
  if (found == in_c_order_.end()) return nullptr;
  const TiledArray& array = found->second->array();
  const bool is_own_type = info(graph_.values[value].dtype).bits == 8 * array.item_bytes();
  return is_own_type && !graph_.in_order.contains(&array) ? found->second.get() : nullptr;
}

}  // namespace flowrun
