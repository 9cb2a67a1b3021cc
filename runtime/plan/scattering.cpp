#include "runtime/plan/scattering.hpp"

#include "runtime/plan/builder.hpp"

namespace flowrun {
namespace {

bool is_only_written(const Graph& graph, int whole) {
  const Value& spilled = graph.values[whole];
  const auto reads = [&](const Value& value) {
    return (value.spill == spilled.spill && &value != &spilled) ||
           std::ranges::count(value.inputs, whole, &Input::value) > 0;
  };
  const auto needs_order = [&](const Output& output) {
    return output.value == whole && (!output.is_users() || output.sink->is_ordered());
  };
  return std::ranges::count(graph.outputs, whole, &Output::value) > 0 &&
         std::ranges::none_of(graph.values, reads) &&
         std::ranges::none_of(graph.outputs, needs_order);
}

}  // namespace

Stream Builder::scatter(const Stream& tiles, GatheredSource::Runs runs, const Shape& frame,
                        int length) {
  const int whole = add_spill(materialize(tiles).backing, elements(frame), length);
  graph_.outputs.back().scatter = {std::move(runs), whole};
  return stream_of(whole, Stream{tiles.value, frame, length});
}

void scatter_into_sinks(Graph& graph) {
  for (size_t k = graph.outputs.size(); k-- > 0;) {
    const Output tiles = graph.outputs[k];
    if (!tiles.spill || !tiles.scatter || !is_only_written(graph, tiles.whole())) continue;
    graph.outputs.erase(graph.outputs.begin() + static_cast<int64_t>(k));
    for (Output& output : graph.outputs) {
      if (output.value != tiles.whole()) continue;
      output.value = tiles.value;
      output.scatter = tiles.scatter;
    }
  }
}

}  // namespace flowrun
