#pragma once

#include <any>
#include <typeindex>

#include "runtime/io/input_file.hpp"
#include "runtime/job/job.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

class Recording;
struct Node;

// A small array that is computed before the rest of its job is planned.
struct EarlyResult {
  static constexpr int64_t kMostValues = 1 << 24;
  using Prepare = std::function<Stream(const Node&)>;  // makes it from a node's result

  Shape shape{};
  std::vector<double> values{};
};

// What outlasts one lowering of a job: above all, what its nodes opened. A job is lowered more than
// once while it is planned, but a pipe's header can be read only once. The Planner owns it.
struct LoweringState {
  Stopping stopping;  // for what waits to be opened
  std::map<std::pair<int, std::type_index>, std::any> by_node{};
  std::vector<InputFile> read_paths{};                            // each added before it is read
  std::vector<std::pair<std::string, Location>> written_paths{};  // without links
  std::vector<std::pair<std::string, Location>> live_paths{};     // those that grow in place
  // With no name, it is made from the asking node's inputs.
  std::function<EarlyResult(const Node& asking, const std::string& node,
                            const EarlyResult::Prepare&)>
      compute_early{};
  bool is_early = false;  // the job is such a one
  // Lowers a node that a host program has bound to its own data, in place of the node's op.
  std::function<std::optional<Stream>(const Node&)> lower_bound{};
  using Recordings = std::map<const Feed*, std::shared_ptr<Recording>>;
  std::shared_ptr<Recordings> recordings = std::make_shared<Recordings>();
};

// One node of a job, as its op sees it.
struct Node {
  Builder& graph;
  const JobSpec& job;
  const Args& args;
  LoweringState& lowering;
  int position;  // in the job's list
  std::string name;
  std::vector<Stream> inputs;
  std::vector<std::string> input_names;  // as expressions call them
  // It starts as what no op can make untrue. The op adds what it knows of its result's axes.
  Metadata& result_meta;

  const Stream& in() const { return inputs.front(); }
  void keep_axes() const { result_meta.axes = in().meta.axes; }
  std::string label() const { return graph.summary().text(); }

  // What `open` returned when this node was first lowered. One value is kept of each type.
  template <class Open>
  const auto& once(Open open) const {
    std::any& kept = lowering.by_node[{position, typeid(decltype(open()))}];
    if (!kept.has_value()) kept = open();
    return std::any_cast<const decltype(open())&>(kept);
  }

  // The result of the node that a key names, or what `prepare` makes of it.
  const EarlyResult& early(const Field& key, const EarlyResult::Prepare& prepare = {}) const {
    return once([&] {
      return key.blame([&] { return lowering.compute_early(*this, key.text(), prepare); });
    });
  }
};

struct OpSpec {
  enum class Arity : std::uint8_t { source, one, several, sink };

  std::string name;
  std::string summary;
  Arity arity;
  std::vector<Key> keys;
  // Returns the node's result. An InputError that it throws is given the node's position.
  std::function<Stream(const Node&)> lower;
  bool takes_ragged = false;

  // Those of `common_keys` that its nodes may have.
  std::span<const Key> other_keys() const;
};

using Registry = std::vector<OpSpec>;

const OpSpec& find_op(const Registry& registry, std::string_view name);
const std::vector<Key>& common_keys();

}  // namespace flowrun
