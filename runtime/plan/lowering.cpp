#include "runtime/plan/lowering.hpp"

#include <array>
#include <ranges>

#include "runtime/io/output_folder.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/plan/inherited_meta.hpp"
#include "runtime/plan/scattering.hpp"

namespace flowrun {
namespace {

NodeType type_of(const WiredNode& node, const Stream& result, const Lengths& lengths) {
  if (result.ragged) return {node.op->name, node.name, "ragged", {-1}};
  NodeType type{node.op->name, node.name, std::string{name_of(result.dtype())}};
  if (result.axis != StreamAxis::absent)
    type.shape.push_back(lengths.known(result.length).value_or(-1));
  if (result.record) {
    type.dtype = "record";
    return type;
  }
  type.shape.insert(type.shape.end(), result.frame.begin(), result.frame.end());
  // A sink converts what it takes, and passes its input on as it was.
  const Item* given = node.item->find("dtype");
  if (node.op->arity == OpSpec::Arity::sink && given != nullptr && !given->text.empty())
    type.dtype = given->text;
  return type;
}

std::string type_text(const Stream& stream, const NodeType& type) {
  if (stream.record) return fmt::format("{{{}}}", fmt::join(stream.record->names(), ", "));
  if (stream.ragged) return "ragged records";
  std::string text = type.dtype + " [";
  for (const int64_t size : type.shape) {
    if (!text.ends_with('[')) text += ", ";
    text += size < 0 ? "?" : std::to_string(size);
  }
  return text += ']';
}

// An expression is fused into its readers unless that would move it to another device, repeat
// costly work, or make one kernel unwieldy.
bool should_materialize(const Stream& result, bool crosses_devices, size_t readers) {
  constexpr double kWorthAStore = 12;
  constexpr size_t kLongestProgram = 200;
  constexpr size_t kMostInputs = 32;
  if (result.backing >= 0) return false;
  if (crosses_devices) return true;
  const Expr& re = result.value.re;
  const Expr& im = result.value.im;
  const auto both = [&](float ExprNode::* count) {
    return re.get()->*count + (im ? im.get()->*count : 0);
  };
  if (readers <= 1 && both(&ExprNode::terms) <= kLongestProgram &&
      both(&ExprNode::loads) <= kMostInputs)
    return false;
  const Program program{std::array{re, im}};
  return (readers > 1 && program.cost() > kWorthAStore) ||
         program.instructions.size() > kLongestProgram || program.inputs.size() > kMostInputs;
}

// Unless an op says otherwise, its floats are taken to be as large and as fine as its input.
void inherit_traits(Stream& result, std::span<const Stream> inputs) {
  if (inputs.empty()) return;
  result.is_lone_file = std::ranges::any_of(inputs, &Stream::is_lone_file);
  if (result.value.resolution) return;
  const Resolution given = inputs[0].value.known_resolution();
  result.value.resolution = is_inexact(result.dtype()) ? given : result.value.known_resolution();
  if (info(result.dtype()).bits == 64) result.value.resolution->samples = given.samples;
}

// Of the stores and spills that these nodes fill, those that no reader turned out to want.
void drop_unread_outputs(Graph& graph, const std::set<int>& nodes) {
  std::set<int> needed;
  std::set<const Source*> read;
  const auto is_unread = [&](const Output& output) {
    return !output.is_users() && nodes.contains(output.node) &&
           !read.contains(output.store.get()) && !read.contains(output.spill.get());
  };
  // An output comes after all those whose stores it reads.
  for (const Output& output : std::views::reverse(graph.outputs)) {
    if (is_unread(output)) continue;
    for (std::vector<int> behind{output.value}; !behind.empty();) {
      const int id = behind.back();
      behind.pop_back();
      if (!needed.insert(id).second) continue;
      const Value& value = graph.values[id];
      for (const Input& input : value.inputs) behind.push_back(input.value);
      read.insert({value.store.get(), value.spill.get(), value.guide.get()});
      read.erase(nullptr);
    }
  }
  std::erase_if(graph.outputs, is_unread);
}

template <class Action>
auto blaming(const WiredNode& node, Action action) {
  return rephrasing(action,
                    [&](const char* problem) { Field{node.op->name, *node.item}.refuse(problem); });
}

// A node that names no device runs on the job's, except that a sink stays with its input.
std::vector<Place> places_of(const Wiring& wiring, Place fallback) {
  std::vector<Place> places(wiring.nodes.size(), fallback);
  for (const int position : wiring.order) {
    const WiredNode& node = wiring.nodes[position];
    const Item* device = node.item->find("device");
    if (device != nullptr && device->form != Item::Form::null) {
      places[position] = device->text == "cpu" ? Place::cpu : Place::cuda;
    } else if (node.op->arity == OpSpec::Arity::sink) {
      places[position] = places[node.inputs[0]];
    }
  }
  return places;
}

// All that an input's folder holds is a part of it.
void require_no_output_in(const InputFile& input, const LoweringState& lowering) {
  const std::string folder = place_of(input.path()).native() + "/";
  for (const auto& [path, at] : lowering.written_paths) {
    if (!path.starts_with(folder)) continue;
    throw JobError{at, fmt::format("the output '{}' lies in the input '{}'; write it elsewhere",
                                   path, input.path())};
  }
}

// An output that is a folder is replaced with all that it holds.
void require_nothing_in(const std::string& folder, const Location& at,
                        const LoweringState& lowering) {
  for (const InputFile& input : lowering.read_paths) {
    if (!(place_of(input.path()).native() + "/").starts_with(folder + "/")) continue;
    throw JobError{at,
                   fmt::format("the output '{}' is also an input; write to another file", folder)};
  }
  for (const auto& [path, other] : lowering.written_paths) {
    if (path.starts_with(folder + "/"))
      throw JobError{other, fmt::format("'{}' lies in '{}', which the job replaces", path, folder)};
  }
}

}  // namespace

Graph lower(const JobSpec& job, const Wiring& wiring, const LoweringChoices& choices,
            LoweringState& lowering) {
  Graph graph;
  for (const WiredNode& node : wiring.nodes) {
    graph.nodes.push_back(
        {node.op->name + (node.name.empty() ? "" : " " + node.name), node.item->at});
  }
  graph.in_order = choices.in_order;
  Builder builder{graph};
  const std::vector<Place> places = places_of(wiring, choices.place);
  std::vector<Stream> results(wiring.nodes.size());
  std::set<int> rearranging;  // nodes whose readers may go round their spills
  for (const int position : wiring.order) {
    const WiredNode& wired = wiring.nodes[position];
    const Args args = wired.args();
    const Place place = places[position];
    builder.move_to({position, place, parse_tuning(args, job.settings.tuning),
                     place == Place::cpu ? choices.cpu_grain : choices.cuda_grain});
    if (place == Place::cuda && args.has("device")) builder.keep_off_cpu();
    Metadata meta;
    Node node{builder, job, args, lowering, position, wired.name, {}, wired.input_names, meta};
    for (const int input : wired.inputs) node.inputs.push_back(results[input]);
    meta = inherited_facts(node.inputs);
    if (!wired.op->takes_ragged && std::ranges::any_of(node.inputs, &Stream::is_ragged)) {
      throw JobError{wired.item->at,
                     fmt::format("{} takes an array, not ragged records", wired.op->name)};
    }

    Stream& result = results[position] = blaming(wired, [&] {
      std::optional<Stream> bound =
          lowering.lower_bound ? lowering.lower_bound(node) : std::nullopt;
      return bound ? *std::move(bound) : wired.op->lower(node);
    });
    const std::optional<int64_t> frames = graph.lengths.known(result.length);
    blaming(wired, [&] { return times(frames.value_or(1), result.frame_size()); });
    inherit_traits(result, node.inputs);
    // An op may have copied it along with an input that it then changed.
    if (result.transposes && result.transposes->node != position) result.transposes.reset();
    if (result.transposes) rearranging.insert(position);
    const bool crosses =
        std::ranges::any_of(wired.readers, [&](int reader) { return places[reader] != place; });
    if (should_materialize(result, crosses, wired.readers.size()))
      result = builder.materialize(result);
    result.meta = std::move(meta);
    drop_untrue_facts(result, node.inputs, graph.lengths);
    NodeSummary& summary = graph.nodes[position];
    summary.type = type_of(wired, result, graph.lengths);
    summary.type_text = type_text(result, summary.type);
  }
  for (const Value& value : graph.values) {
    if (value.tiles != nullptr) rearranging.insert(*value.nodes.begin());
  }
  if (!rearranging.empty()) drop_unread_outputs(graph, rearranging);
  scatter_into_sinks(graph);
  return graph;
}

std::string scratch_folder(const Settings& settings, const LoweringState& lowering) {
  if (!settings.scratch.empty()) return settings.scratch;
  for (const auto& written : lowering.written_paths) {
    if (!is_stream(written.first)) return std::filesystem::path{written.first}.parent_path();
  }
  return temporary_folder();
}

void check_paths(const LoweringState& lowering) {
  if (lowering.written_paths.empty()) return;
  for (const auto& [path, at] : lowering.written_paths) {
    if (std::error_code absent; std::filesystem::is_directory(path, absent))
      require_nothing_in(path, at, lowering);
  }
  std::set<std::optional<FileIdentity>> inputs;
  for (const InputFile& input : lowering.read_paths) {
    if (input.is_folder()) require_no_output_in(input, lowering);
    const FileVersion& version = input.version();
    inputs.insert(version.exists() ? FileIdentity{version.device, version.inode}
                                   : identity_of_file(input.path()));
  }
  inputs.erase(std::nullopt);
  std::set<std::string> outputs;
  std::map<FileIdentity, bool> is_behind_stream;
  for (const auto& [path, at] : lowering.written_paths) {
    const auto file = identity_of_file(path == "-" ? "/proc/self/fd/1" : path);
    if (inputs.contains(file)) {
      throw JobError{at,
                     fmt::format("the output '{}' is also an input; write to another file", path)};
    }
    // Replacing a file would discard what a stream had put in it.
    const bool clashes =
        file && is_behind_stream.emplace(*file, is_stream(path)).first->second != is_stream(path);
    if (clashes || (!outputs.insert(path).second && path != "/dev/null")) {
      throw JobError{at, fmt::format("'{}' is written twice", path)};
    }
  }
}

}  // namespace flowrun
