#include "runtime/plan/segment.hpp"

#include <map>

#include "runtime/plan/bands.hpp"

namespace flowrun {
namespace {

// Outputs that can share chunks, and every value that streams toward them.
struct Group {
  Level level;
  Place place;
  std::vector<int> outputs;
  std::set<int> values{};
};

void gather(const Graph& graph, int value, std::set<int>& values) {
  if (!values.insert(value).second) return;
  for (const Input& input : graph.values[value].inputs) {
    if (!input.reach.resident()) gather(graph, input.value, values);
  }
}

// Reading a narrow file twice costs little beside a wide stream. Sharing it would make one group's
// long blocks of frames the least chunk of the other's wide ones.
bool is_worth_sharing(const Graph& graph, int shared, const Group& a, const Group& b) {
  constexpr int64_t kMuchWider = 1024;
  const Value& own = graph.values[shared];
  if (!own.source || own.store) return true;
  const auto has_wide_source = [&](const Group& group) {
    return std::ranges::any_of(group.values, [&](int other) {
      const Value& value = graph.values[other];
      const auto bits = [&](const Value& of) {
        return Int128{graph.lengths.guess(of.length)} * of.frame_size * info(of.dtype).bits;
      };
      return value.source && bits(value) > kMuchWider * bits(own);
    });
  };
  return has_wide_source(a) == has_wide_source(b);
}

// An output straight from a source computes nothing. It joins a segment that reads that source
// anyway, and otherwise stays on the host, unless it is bound for an array on the GPU.
std::vector<Group> group_outputs(const Graph& graph) {
  std::vector<Group> groups;
  for (const bool computed : {true, false}) {
    for (int output = 0; output < std::ssize(graph.outputs); ++output) {
      const Value& value = graph.values[graph.outputs[output].value];
      if ((value.step != nullptr) != computed) continue;
      Group joined{value.level, computed ? value.place : graph.outputs[output].place, {output}};
      gather(graph, graph.outputs[output].value, joined.values);
      const auto shares = [&](const Group& other) {
        const bool unplaced = !computed && joined.outputs.size() == 1;
        return other.level == joined.level && (other.place == joined.place || unplaced) &&
               std::ranges::any_of(other.values, [&](int v) {
                 return joined.values.contains(v) && is_worth_sharing(graph, v, joined, other);
               });
      };
      for (auto other = groups.begin();
           (other = std::find_if(other, groups.end(), shares)) != groups.end();) {
        joined.place = other->place;
        joined.outputs.insert(joined.outputs.begin(), other->outputs.begin(), other->outputs.end());
        joined.values.merge(other->values);
        other = groups.erase(other);
      }
      groups.push_back(std::move(joined));
    }
  }
  std::ranges::stable_sort(groups, {}, &Group::level);
  return groups;
}

// Spreads rates along the edges in both directions, so that sinks move through shared values in
// step.
std::map<int, Ratio> rates_of(const Graph& graph, const Group& group) {
  std::map<int, Ratio> rates{{*group.values.begin(), {}}};
  while (rates.size() < group.values.size()) {
    for (const int value : group.values) {
      for (const auto& [from, reach] : graph.values[value].inputs) {
        if (reach.resident() || rates.contains(from) == rates.contains(value)) continue;
        if (rates.contains(from)) {
          rates[value] = rates[from].scaled(reach.out_period, reach.in_period);
        } else {
          rates[from] = rates[value].scaled(reach.in_period, reach.out_period);
        }
      }
    }
  }
  return rates;
}

// A reader's need for a value, and where to note the instance that meets it.
struct Demand {
  Instance wanted;
  int reader;  // an instance, or -1 for a drain
  size_t which;
};

bool can_share(const Instance& a, const Instance& b, int64_t near) {
  if (a.resident || b.resident) return a.resident && b.resident;
  const int64_t together =
      std::max(a.margin.end, b.margin.end) - std::min(a.margin.begin, b.margin.begin);
  return a.rate == b.rate && together - std::max(a.margin.size(), b.margin.size()) <= near;
}

void meet(Segment& segment, size_t first_of_value, const Demand& demand, int64_t near) {
  size_t k = first_of_value;
  while (k < segment.instances.size() && !can_share(segment.instances[k], demand.wanted, near)) ++k;
  if (k == segment.instances.size()) segment.instances.push_back(demand.wanted);
  Range& margin = segment.instances[k].margin;
  margin = {std::min(margin.begin, demand.wanted.margin.begin),
            std::max(margin.end, demand.wanted.margin.end)};
  int& note = demand.reader < 0 ? segment.drains[demand.which].instance
                                : segment.instances[demand.reader].inputs[demand.which];
  note = static_cast<int>(k);
}

Segment make_segment(const Graph& graph, const Group& group, int64_t near) {
  Segment segment{group.level, group.place};
  const std::map<int, Ratio> rates = rates_of(graph, group);
  std::map<int, std::vector<Demand>, std::greater<>> demands;
  for (const int output : group.outputs) {
    const int value = graph.outputs[output].value;
    demands[value].push_back({{value, rates.at(value), {}}, -1, segment.drains.size()});
    segment.drains.push_back({output, -1});
  }

  // Demands are only ever added for earlier values, which this loop has yet to reach.
  for (const auto& [id, list] : demands) {
    const Value& value = graph.values[id];
    if (value.step) {
      segment.calls = std::max(segment.calls, value.step->user.calls);
      segment.reserve = std::max(segment.reserve, value.step->user.reserve);
      if (const auto* tiles = std::get_if<LargeTiles>(&value.step->chunking))
        segment.large_tiles = std::max(segment.large_tiles, tiles->in_flight);
      segment.rounds = std::max(segment.rounds, value.step->rounds());
    }
    const size_t first = segment.instances.size();
    for (const Demand& demand : list) meet(segment, first, demand, near + 4 * value.frame_size);
    for (size_t k = first; k < segment.instances.size(); ++k) {
      Instance& instance = segment.instances[k];
      instance.granule = value.step ? value.step->granule : per_byte(value.dtype);
      instance.inputs.resize(value.inputs.size());
      for (size_t which = 0; which < value.inputs.size(); ++which) {
        const auto& [from, reach] = value.inputs[which];
        const Ratio rate =
            reach.resident() ? Ratio{} : instance.rate.scaled(reach.in_period, reach.out_period);
        demands[from].push_back({{from, rate, reach.needs(instance.margin), reach.resident()},
                                 static_cast<int>(k),
                                 which});
      }
    }
  }

  for (const Instance& instance : segment.instances) {
    const Step* step = graph.values[instance.value].step.get();
    for (const int input : instance.inputs) {
      Instance& read = segment.instances[input];
      read.each_round = !read.resident && (instance.each_round || step->rounds() > 1);
    }
  }

  // One tick is one element of the fastest instance.
  Ratio fastest = segment.instances[0].rate;
  for (const Instance& instance : segment.instances) {
    if (!instance.resident) fastest = std::max(fastest, instance.rate);
  }
  for (Instance& instance : segment.instances) {
    if (!instance.resident) instance.rate = instance.rate.scaled(fastest.under, fastest.over);
  }
  return segment;
}

}  // namespace

bool Segment::infer(const Graph& graph, Range chunk, std::span<const Extent> lengths,
                    ChunkRanges& ranges) const {
  bool certain = true;
  const auto clamp = [&](Range range, const Value& value) {
    const Extent frames = lengths[value.length];
    const int64_t total = frames.count * value.frame_size;
    certain = certain && (frames.final || range.empty() || range.end <= total);
    return range.clamped(total);
  };
  ranges.instances.assign(instances.size(), {});
  ranges.drains.clear();
  for (const Drain& drain : drains) {
    const Instance& from = instances[drain.instance];
    const auto edge = [&](int64_t tick) {
      if (from.has_uneven_bands) return start_of_band(graph.values[from.value], tick);
      return round_down(from.rate.floor_of(tick), from.granule);
    };
    ranges.drains.push_back(clamp({edge(chunk.begin), edge(chunk.end)}, graph.values[from.value]));
    ranges.instances[drain.instance] = ranges.drains.back();
  }
  for (size_t k = 0; k < instances.size(); ++k) {
    const Instance& instance = instances[k];
    const Value& value = graph.values[instance.value];
    Range& range = ranges.instances[k];
    if (range.empty()) continue;
    range = clamp(range.rounded_out(instance.granule), value);
    for (size_t which = 0; which < value.inputs.size() && !range.empty(); ++which) {
      const Reach& reach = value.inputs[which].reach;
      Range& needed = ranges.instances[instance.inputs[which]];
      if (!reach.resident()) needed = hull(needed, reach.needs(range));
    }
  }
  return certain;
}

int64_t Segment::ticks_to_cover(const Graph& graph,
                                const std::function<int64_t(int)>& frames) const {
  int64_t most = 0;
  for (const Drain& drain : drains) {
    const Instance& from = instances[drain.instance];
    const Value& value = graph.values[from.value];
    most = std::max(
        most, from.rate.count_for(round_up(frames(value.length) * value.frame_size, from.granule)));
  }
  return most;
}

std::optional<int64_t> Segment::known_ticks(const Graph& graph) const {
  bool known = true;
  const int64_t total = ticks_to_cover(graph, [&](int length) {
    known = known && graph.lengths.known(length);
    return graph.lengths.known(length).value_or(0);
  });
  return known ? std::optional{total} : std::nullopt;
}

std::vector<Segment> cut_into_segments(const Graph& graph, int64_t near) {
  std::vector<Segment> segments;
  for (const Group& group : group_outputs(graph))
    segments.push_back(make_segment(graph, group, near));
  std::set<int> counted;
  for (Segment& segment : segments) {
    for (Instance& instance : segment.instances)
      instance.counts_clips = counted.insert(instance.value).second;
  }
  return segments;
}

}  // namespace flowrun
