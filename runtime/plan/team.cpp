#include "runtime/plan/team.hpp"

namespace flowrun {
namespace {

// One call at a time gains nothing from a second device, a host service serves one, and an array on
// a GPU is used where it lies.
bool is_tied_to_one_device(const Graph& graph, const Segment& segment) {
  const auto value_is_tied = [&](const Instance& instance) {
    const Value& value = graph.values[instance.value];
    return value.step ? value.step->user.service != nullptr : is_on_a_gpu(value.source->exposed());
  };
  const auto sink_is_tied = [&](const Drain& drain) {
    return is_on_a_gpu(graph.outputs[drain.output].sink->exposed());
  };
  return segment.calls == Calls::ordered || std::ranges::any_of(segment.instances, value_is_tied) ||
         std::ranges::any_of(segment.drains, sink_is_tied);
}

// A chunk that can't be made smaller would keep the CPU busy long after the GPUs have finished.
bool suits_the_cpu(const Graph& graph, const Segment& segment) {
  const auto is_gpu_only = [&](int node) { return graph.gpu_only.contains(node); };
  return segment.large_tiles == 0 &&
         std::ranges::none_of(segment.instances, [&](const Instance& one) {
           const Value& value = graph.values[one.value];
           return value.step &&
                  (value.step->is<OnePerChunk>() || std::ranges::any_of(value.nodes, is_gpu_only));
         });
}

}  // namespace

Team team_of(int threads, std::span<const int> gpus) {
  Team team{threads, static_cast<int>(gpus.size()), 1};
  for (const int gpu : gpus)
    team.on_one_card = std::max(team.on_one_card, static_cast<int>(std::ranges::count(gpus, gpu)));
  return team;
}

void spread_over(const Team& team, const Settings& settings, const Graph& graph,
                 std::span<Segment> segments) {
  for (Segment& segment : segments) {
    if (segment.place != Place::cuda || is_tied_to_one_device(graph, segment)) continue;
    if (settings.cpu_helps && suits_the_cpu(graph, segment)) {
      Segment twin = segment;
      twin.place = Place::cpu;
      segment.twin.push_back(std::move(twin));
    }
    segment.gpus = team.gpus;
  }
}

}  // namespace flowrun
