#include "runtime/plan/mirrors.hpp"

#include <map>

namespace flowrun {
namespace {

struct Upload {
  const Segment* segment;
  Instance* instance;
};

// Of each source, in the order of the segments.
std::map<int, std::vector<Upload>> uploads_of(const Graph& graph, std::span<Segment> segments) {
  std::map<int, std::vector<Upload>> uploads;
  for (Segment& segment : segments) {
    const bool on_one_gpu =
        segment.place == Place::cuda && segment.gpus == 1 && segment.twin.empty();
    for (Instance& instance : segment.instances) {
      instance.mirror = -1;
      instance.fills_mirror = false;
      const Value& value = graph.values[instance.value];
      if (on_one_gpu && value.source && !instance.resident && !instance.each_round &&
          instance.offset >= 0)
        uploads[instance.value].push_back({&segment, &instance});
    }
  }
  return uploads;
}

// Within a pass, the ring between two segments lets the first get its slots and half as many again
// ahead. Later passes need all the chunks, which is too much memory to take for just one more.
int64_t parts_needed(const Graph& graph, const Segment& first, const Segment& last) {
  const std::optional<int64_t> ticks = first.known_ticks(graph);
  const int64_t all = ticks ? ceil_div(*ticks, first.ticks) : kMaxElements;
  const int later = last.level.pass - first.level.pass;
  if (later == 0) return std::min<int64_t>(all, 3 * first.slots / 2 + 4);
  return later > 1 ? all : 0;
}

}  // namespace

std::vector<MirrorPlan> plan_mirrors(const Graph& graph, std::span<Segment> segments,
                                     int64_t room) {
  std::vector<MirrorPlan> mirrors;
  for (const auto& [value, uploads] : uploads_of(graph, segments)) {
    const auto [segment, instance] = uploads.front();
    const MirrorPlan mirror{parts_needed(graph, *segment, *uploads.back().segment),
                            round_up(bytes_of(graph.values[value].dtype, instance->capacity), 256)};
    if (uploads.back().segment == segment || mirror.parts < 2 ||
        mirror.parts > room / mirror.part_bytes)
      continue;
    instance->fills_mirror = true;
    for (const Upload& upload : uploads) {
      if (upload.instance == instance || upload.segment != segment)
        upload.instance->mirror = static_cast<int>(mirrors.size());
    }
    mirrors.push_back(mirror);
    room -= mirror.bytes();
  }
  return mirrors;
}

}  // namespace flowrun
