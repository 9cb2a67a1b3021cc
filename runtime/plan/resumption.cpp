#include "runtime/plan/resumption.hpp"

namespace flowrun {
namespace {

// A store that waits for a later pass is saved whole in each checkpoint, so it must be small.
bool is_large_spill(const Graph& graph, const Segment& reader, const Value& value) {
  if (!value.store) return false;
  const auto writer = std::ranges::find(graph.outputs, value.store, &Output::store);
  const Value& written = graph.values[writer->value];
  if (written.level.pass == reader.level.pass) return false;
  const std::optional<int64_t> frames = graph.lengths.known(value.length);
  return !frames || bytes_of(value.dtype, *frames * value.frame_size) > kLargestSaved;
}

}  // namespace

std::string obstacle_to_resuming(const Plan& plan) {
  const Graph& graph = plan.graph;
  if (!graph.inflows.empty()) return "an input can be read only from its start";
  for (const Output& output : graph.outputs) {
    if (output.spill) return graph.nodes[output.node].text() + " is spilled between passes";
    if (!output.sink->can_resume())
      return graph.nodes[output.node].text() + " can't continue where it stopped";
  }
  for (const Segment& segment : plan.segments) {
    for (const Instance& instance : segment.instances) {
      const Value& value = graph.values[instance.value];
      const std::string node = graph.nodes[*value.nodes.rbegin()].text();
      if (value.step && !value.step->is_pure()) return node + " has effects or keeps state";
      if (is_large_spill(graph, segment, value)) return node + " is spilled between passes";
    }
  }
  return "";
}

std::string structure_of(const Plan& plan) {
  std::string text;
  for (const Value& value : plan.graph.values) {
    text +=
        fmt::format("{} {} {} {}\n", name_of(value.dtype), value.frame_size,
                    plan.graph.lengths.guess(value.length), value.step ? value.step->granule : 0);
  }
  for (const Segment& segment : plan.segments) {
    text += fmt::format("pass {} on {}:", segment.level.pass, static_cast<int>(segment.place));
    for (const Drain& drain : segment.drains) {
      const Ratio rate = segment.instances[drain.instance].rate;
      text += fmt::format(" {} at {}/{}", drain.output, rate.over, rate.under);
    }
  }
  return text;
}

}  // namespace flowrun
