// A plan in words, and as a Graphviz drawing.
#include "runtime/plan/decoding.hpp"
#include "runtime/plan/layout.hpp"
#include "runtime/plan/planner.hpp"
#include "runtime/plan/resumption.hpp"

namespace flowrun {
namespace {

std::string devices_of(const Segment& segment) {
  if (segment.place == Place::cpu) return "cpu";
  return (segment.gpus > 1 ? fmt::format("{} GPUs", segment.gpus) : "cuda") +
         (segment.twin.empty() ? "" : " and the CPU");
}

std::string decoder_of(const Instance& instance) {
  if (instance.route != Route::decoded)
    return ", decoded on the CPU" +
           (instance.decoding ? " since " + instance.decoding->obstacle : "");
  const DecodingRoom room = room_to_decode(instance);
  return fmt::format(", decoded on the GPU in batches of {}, with {} of scratch", room.batch.tiles,
                     size_text(room.device_bytes()));
}

// All passes together. What the GPU's segments read and write also crosses the bus.
std::string traffic(const Plan& plan) {
  const Graph& graph = plan.graph;
  int64_t read = 0;
  int64_t written = 0;
  int64_t bus = 0;
  bool is_compressed = false;
  const auto moved = [](int64_t bytes, const TierAccess& tier) {
    return bytes - static_cast<int64_t>(tier.share * static_cast<double>(bytes));
  };
  for (const Segment& segment : plan.segments) {
    const std::optional<int64_t> known = segment.known_ticks(graph);
    if (!known) return "how many bytes move depends on the data\n";
    const int64_t ticks = std::max<int64_t>(1, *known);
    const int64_t before = read + written;
    for (const Instance& instance : segment.instances) {
      const Value& value = graph.values[instance.value];
      if (value.step) continue;
      is_compressed |= instance.route == Route::decoded;
      const int64_t once = std::min(instance.rate.floor_of(ticks),
                                    graph.lengths.guess(value.length) * value.frame_size);
      const int64_t again =
          (ceil_div(ticks, segment.ticks) - 1) *
          std::max<int64_t>(0, instance.capacity - instance.rate.floor_of(segment.ticks));
      const int64_t all = instance.resident ? instance.capacity : (once + again) * segment.rounds;
      read += moved(bytes_of(value.dtype, all), instance.tier);
    }
    for (const Drain& drain : segment.drains) {
      const Value& value = graph.values[graph.outputs[drain.output].value];
      written += moved(bytes_of(value.dtype, graph.lengths.guess(value.length) * value.frame_size),
                       drain.tier);
    }
    if (segment.place == Place::cuda) bus += read + written - before;
  }
  const std::string crossing = (is_compressed ? "up to " : "") + size_text(bus);
  return fmt::format("moves {} in and {} out{}\n", size_text(read), size_text(written),
                     bus > 0 ? fmt::format(", of which {} cross the bus", crossing) : "");
}

std::string keeping(const Spilling& spilling) {
  if (spilling.kept.empty()) return "";
  return fmt::format("keeps {} in memory and {} in scratch between passes{}\n",
                     size_text(spilling.memory), size_text(spilling.scratch),
                     std::ranges::all_of(spilling.kept, &Kept::known)
                         ? ""
                         : ", and more that depends on the data");
}

std::string in_quotes(const std::string& text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + "\"";
}

}  // namespace

std::string label_of(const Graph& graph, const Value& value) {
  const bool is_store = value.store && !value.external;
  return (value.spill ? "spilled " : is_store ? "stored " : "") + graph.label(value.nodes);
}

std::string label_of(const Graph& graph, const Output& output) {
  return output.spill ? "a spill" : output.store ? "a store" : graph.nodes[output.node].label;
}

std::string text_of(const Graph& graph, const TierPlan& tier) {
  const int64_t bytes = tier.tier->capacity();
  return fmt::format(
      "keeps {}{} of {} on the GPU, for {}", size_text(bytes),
      bytes < tier.wanted ? " out of " + size_text(tier.wanted) : "",
      label_of(graph, graph.values[tier.value]),
      tier.passes.size() > 1 ? fmt::format("pass {}", tier.passes.end) : "a later segment");
}

std::string heading_of(const Graph& graph, const Segment& segment) {
  const BytesPerTick bytes = bytes_per_tick(graph, segment);
  const std::optional<int64_t> total = segment.known_ticks(graph);
  const auto ticks = static_cast<double>(std::min(segment.ticks, total.value_or(segment.ticks)));
  const std::string count = total ? fmt::format("{} ", ceil_div(*total, segment.ticks)) : "";
  return fmt::format(
      "pass {} on {}: {}chunk{} of {}, {} in flight", segment.level.pass + 1, devices_of(segment),
      count, count == "1 " ? "" : "s",
      size_text(static_cast<int64_t>(ticks * (bytes.read > 0 ? bytes.read : bytes.widest))),
      segment.slots);
}

std::string describe(const Plan& plan) {
  const Graph& graph = plan.graph;
  std::string text = "nodes\n";
  for (const NodeSummary& node : graph.nodes)
    text += fmt::format("  {:<24} {}\n", node.label, node.type_text);
  for (const Segment& segment : plan.segments) {
    text += heading_of(graph, segment) + "\n";
    for (size_t k = segment.instances.size(); k-- > 0;) {
      const Instance& instance = segment.instances[k];
      const Value& value = graph.values[instance.value];
      const char* role = instance.resident        ? "hold"
                         : !value.step            ? "from"
                         : value.nodes.size() > 1 ? "fused"
                                                  : "step";
      text += fmt::format("  {:<6}{} ({}){}\n", role, label_of(graph, value),
                          size_text(bytes_of(value.dtype, instance.capacity)),
                          value.tiles != nullptr ? decoder_of(instance) : "");
    }
    for (const Drain& drain : segment.drains)
      text += fmt::format("  to    {}\n", label_of(graph, graph.outputs[drain.output]));
  }
  const std::string obstacle = obstacle_to_resuming(plan);
  text += obstacle.empty() ? "if interrupted, it resumes from a checkpoint\n"
                           : "if interrupted, it restarts, because " + obstacle + "\n";
  text += traffic(plan);
  for (const TierPlan& tier : plan.sizing.tiers) text += text_of(graph, tier) + "\n";
  return text + keeping(plan.spilling) +
         fmt::format("{} pass{}; memory: {} on the device, {} on the host, and what stores take\n",
                     plan.passes(), plan.passes() == 1 ? "" : "es",
                     size_text(plan.sizing.peak.device), size_text(plan.sizing.peak.host));
}

std::string describe_as_dot(const Plan& plan) {
  const Graph& graph = plan.graph;
  std::string text = "digraph flowrun {\n  node [shape=box];\n";
  std::string between;
  std::map<std::pair<const Store*, const Spill*>, int> writers;
  for (int output = 0; output < std::ssize(graph.outputs); ++output) {
    const Output& to = graph.outputs[output];
    if (!to.is_users()) writers[{to.store.get(), to.spill.get()}] = output;
  }
  for (size_t s = 0; s < plan.segments.size(); ++s) {
    const Segment& segment = plan.segments[s];
    text += fmt::format("  subgraph cluster_{} {{\n    label={};\n", s,
                        in_quotes(heading_of(graph, segment)));
    for (size_t k = 0; k < segment.instances.size(); ++k) {
      const Value& value = graph.values[segment.instances[k].value];
      text += fmt::format("    v{}_{} [label={}{}];\n", s, k, in_quotes(label_of(graph, value)),
                          value.step ? "" : ", shape=cylinder");
      for (const int input : segment.instances[k].inputs)
        text += fmt::format("    v{0}_{1} -> v{0}_{2};\n", s, input, k);
      if (const auto writer = writers.find({value.store.get(), value.spill.get()});
          writer != writers.end())
        between += fmt::format("  out{} -> v{}_{} [style=dashed];\n", writer->second, s, k);
    }
    for (const Drain& drain : segment.drains) {
      text += fmt::format("    out{0} [label={1}, shape=cylinder];\n    v{2}_{3} -> out{0};\n",
                          drain.output, in_quotes(label_of(graph, graph.outputs[drain.output])), s,
                          drain.instance);
    }
    text += "  }\n";
  }
  return text + between + "}\n";
}

}  // namespace flowrun
