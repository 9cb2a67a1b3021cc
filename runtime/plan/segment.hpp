#pragma once

#include <numeric>

#include "runtime/plan/graph.hpp"
#include "runtime/plan/ratio.hpp"
#include "runtime/store/device_tier.hpp"

namespace flowrun {

struct Decoding;

// How data gets between a source or a sink and a kernel's buffer.
enum class Route : std::uint8_t {
  in_place,  // it needs no copy
  mapped,    // the CPU reads a file's pages in the cache
  copied,    // the GPU copies to or from the user's pinned or device array, or it is made there
  staged,    // it crosses in small pinned pieces that stay in a core's cache
  buffered,  // it passes through a buffer of the slot's in host memory
  decoded,   // its stored tiles are staged as they are, and the GPU decodes them
};

// A value as a segment holds it. A value has several instances if it is needed at several rates,
// or at places far apart.
struct Instance {
  int value;
  Ratio rate;  // elements for each tick; none if resident
  Range
      margin;  // about how far its range lies from the ticks times the rate; if resident, the range
  bool resident = false;
  int64_t granule = 1;
  std::vector<int> inputs{};                   // the instance for each of the value's inputs
  bool each_round = false;                     // it leads up to a step that has rounds
  bool has_uneven_bands = false;               // its chunks end where those do
  std::shared_ptr<const Decoding> decoding{};  // if it has tiles, and `decode` asks for the GPU

  // Set by lay_out.
  int64_t capacity = 0;
  int64_t lowest = 0;  // no chunk starting at tick t needs an element before t * rate + lowest
  Route route = Route::in_place;
  int64_t offset = -1;       // in the slot's memory on the device, or among the residents
  int64_t host_offset = -1;  // in the slot's host buffers
  int loan = -1;             // which of the slot's it is, in place of that offset on the device
  int made_in = -1;          // the output whose array is its buffer, if it has none of its own
  int64_t work_offset = 0;   // of a step's workspace, or of the room in which tiles are decoded
  Footprint odd_rounds{};    // from a source's buffers to the second ones, which those use
  bool counts_clips = false;

  TierAccess tier{};  // set by plan_tiers
};

// An output as a segment serves it.
struct Drain {
  int output;
  int instance;

  // Set by lay_out.
  Route route = Route::in_place;
  int64_t host_offset = -1;

  TierAccess tier{};  // set by plan_tiers
};

// The ranges of one chunk, in elements.
struct ChunkRanges {
  std::vector<Range> instances;
  std::vector<Range> drains;
};

// Sources, pure steps and sinks on one device. They share a clock: a chunk is a range of ticks, and
// everything else follows from it. A Plan owns its segments, and a run only reads them.
struct Segment {
  Level level;
  Place place;
  std::vector<Instance> instances{};  // readers come before what they read
  std::vector<Drain> drains{};
  Calls calls = Calls::on_workers;  // the strictest of its steps'
  int64_t reserve = 0;              // and the greatest
  int large_tiles = 0;              // in flight, if a step makes those
  int64_t rounds = 1;
  int64_t quantum = 1;  // a chunk's ticks are a multiple of this

  // Set by lay_out and by the planner.
  int gpus = 1;                 // that take its chunks, each with these slots
  std::vector<Segment> twin{};  // the same laid out for the CPU, if that takes chunks too
  int64_t ticks = 1;            // in a chunk
  int slots = 1;
  const char* chunk_reason = "";  // for the log
  bool was_shrunk = false;        // likewise
  bool mapped = false;
  int64_t slot_bytes = 0;  // on the device; on the CPU that is host memory too
  int64_t slot_host_bytes = 0;
  // The sizes of the buffers that a slot allocates apart, to lend to steps. They are in slot_bytes.
  std::vector<int64_t> loans{};
  int64_t resident_bytes = 0;
  int64_t status_offset = -1;
  int64_t status_host_offset = -1;

  int64_t device_bytes() const { return slots * slot_bytes + resident_bytes; }
  int64_t unlent_slot_bytes() const { return slot_bytes - std::reduce(loans.begin(), loans.end()); }
  int64_t unlent_bytes() const { return slots * unlent_slot_bytes() + resident_bytes; }
  int64_t host_bytes() const {
    return slots * slot_host_bytes + (place == Place::cpu ? device_bytes() : 0);
  }

  bool uses(Route route) const {
    return std::ranges::count(instances, route, &Instance::route) > 0;
  }
  bool computes(const Graph& graph) const {
    return std::ranges::any_of(instances, [&](const Instance& instance) {
      return graph.values[instance.value].step != nullptr;
    });
  }

  // Infers a chunk's ranges backwards from its sinks. Returns false if they depend on a length that
  // isn't known yet.
  bool infer(const Graph& graph, Range chunk, std::span<const Extent> lengths,
             ChunkRanges& ranges) const;

  // The ticks that give every sink all of its stream, were the streams this long.
  int64_t ticks_to_cover(const Graph& graph,
                         const std::function<int64_t(int length)>& frames) const;
  std::optional<int64_t> known_ticks(const Graph& graph) const;
  bool has_one_chunk(const Graph& graph) const {
    return known_ticks(graph).value_or(kNoLimit) <= ticks;
  }
};

// Cuts a graph into segments, in the order of their levels. Needs that lie within `near` elements
// of each other share an instance.
std::vector<Segment> cut_into_segments(const Graph& graph, int64_t near);

}  // namespace flowrun
