// The plan's side of tiled arrays: each tile is decoded once in a pass. A band is the least run of
// a tiled source that shares no tile with the rest.
#pragma once

#include "runtime/job/settings.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

// The arrays that one pass takes in several ways, which together would decode more than all of it.
// The job is then lowered again, with them in `Graph::in_order`.
std::set<const TiledArray*> decoded_twice(const Graph& graph, std::span<const Segment> segments);

// Makes the chunks of a segment whole bands. Where they can't be, because of a halo, another
// segment or the room, a segment of its own decodes the bands into a ring.
void keep_to_bands(Graph& graph, std::vector<Segment>& segments, const Settings& settings,
                   Footprint room);

// In elements, for a value that has `tiles`.
int64_t start_of_band(const Value& value, int64_t element);
int64_t largest_band(const Value& value);

}  // namespace flowrun
