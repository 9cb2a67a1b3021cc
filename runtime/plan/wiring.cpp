#include "runtime/plan/wiring.hpp"

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

using Arity = OpSpec::Arity;

WiredNode identify(const Item& item, int position, const Registry& registry) {
  const Item* op = item.find("op");
  if (op == nullptr)
    throw JobError{item.at, "a node needs the key 'op', as in {op: read, path: data.npy}"};
  const Field name{"op", *op};
  const OpSpec* spec = name.blame([&] { return &find_op(registry, name.text()); });
  WiredNode node{position, &item, spec};
  const Args args = node.args();
  if (args.has("name")) node.name = args["name"].text();
  return node;
}

void connect(WiredNode& node, const std::map<std::string, int>& named) {
  if (node.op->arity == Arity::source) return;
  const Item* given = node.item->find("in");
  if (given == nullptr || given->form == Item::Form::null) {
    if (node.position == 0)
      throw JobError{node.item->at, node.op->name + " has no input; start with read or generate"};
    node.inputs = {node.position - 1};
    node.input_names = {"x"};
    return;
  }
  const Field in{"in", *given};
  const std::vector<Item> entries = in.is_scalar() ? std::vector{in.item()} : in.item().items;
  if (entries.empty() || (entries.size() > 1 && node.op->arity != Arity::several)) {
    in.refuse(
        fmt::format("{} takes {} input", node.op->name, entries.empty() ? "at least one" : "one"));
  }
  for (size_t k = 0; k < entries.size(); ++k) {
    const Field entry{"in", entries[k]};
    const auto found = named.find(entry.text());
    if (found == named.end()) {
      std::vector<std::string> names;
      names.reserve(named.size());
      for (const auto& other : named) names.push_back(other.first);
      entry.refuse(
          fmt::format("no node is named '{}'{}", entry.text(), suggest(entry.text(), names)));
    }
    node.inputs.push_back(found->second);
    node.input_names.push_back(in.is_scalar()           ? "x"
                               : in.item().keys.empty() ? entry.text()
                                                        : in.item().keys[k].text);
  }
}

void connect_keys(WiredNode& node, const std::map<std::string, int>& named) {
  for (const Key& key : node.op->keys) {
    const Item* item = key.takes == Key::Takes::node ? node.item->find(key.name) : nullptr;
    if (item == nullptr || !named.contains(item->text)) continue;
    node.inputs.push_back(named.at(item->text));
    node.input_names.push_back(key.name);
  }
}

std::vector<int> sorted(const std::vector<WiredNode>& nodes) {
  enum class Mark : std::uint8_t { unseen, open, done };
  std::vector<Mark> marks(nodes.size());
  std::vector<int> order;
  const std::function<void(const WiredNode&)> visit = [&](const WiredNode& node) {
    Mark& mark = marks[node.position];
    if (mark == Mark::open)
      throw JobError{node.item->at, fmt::format("the node '{}' is part of a cycle", node.name)};
    if (std::exchange(mark, Mark::open) == Mark::unseen) {
      for (const int input : node.inputs) visit(nodes[input]);
      order.push_back(node.position);
    }
    mark = Mark::done;
  };
  for (const WiredNode& node : nodes) visit(node);
  return order;
}

}  // namespace

const OpSpec& find_op(const Registry& registry, std::string_view name) {
  const auto found = std::ranges::find(registry, name, &OpSpec::name);
  if (found != registry.end()) return *found;
  std::vector<std::string> names;
  for (const OpSpec& op : registry) names.push_back(op.name);
  throw InputError{fmt::format("there is no op '{}'{}", name, suggest(name, names))};
}

const std::vector<Key>& common_keys() {
  static const std::vector<Key> kKeys{
      {"op", Key::Takes::text, "What the node does.", "", true},
      {"name", Key::Takes::text, "A label for `in` to use."},
      {"in", Key::Takes::anything,
       "The name of the input, or a list or map of names. By default, the node above."},
      {"device",
       Key::Takes::choice,
       "Where this node runs. By default, on the job's device.",
       "",
       false,
       {"cpu", "cuda"}},
      tuning_keys()[0],
      tuning_keys()[1]};
  return kKeys;
}

std::span<const Key> OpSpec::other_keys() const {
  static const std::vector<Key> kOfSources = [] {
    std::vector<Key> all = common_keys();
    std::erase_if(all, [](const Key& key) { return key.name == "in"; });
    return all;
  }();
  return arity == Arity::source ? kOfSources : common_keys();
}

Wiring wire(const JobSpec& job, const Registry& registry) {
  std::vector<WiredNode> nodes;
  std::map<std::string, int> named;
  for (const Item& item : job.nodes) {
    const WiredNode& node =
        nodes.emplace_back(identify(item, static_cast<int>(nodes.size()), registry));
    if (!node.name.empty() && !named.emplace(node.name, node.position).second) {
      throw JobError{item.find("name")->at, fmt::format("duplicate name '{}'", node.name)};
    }
  }
  for (WiredNode& node : nodes) {
    connect(node, named);
    connect_keys(node, named);
    for (const int input : node.inputs) nodes[input].readers.push_back(node.position);
  }
  std::vector<int> order = sorted(nodes);
  for (const WiredNode& node : nodes) {
    if (node.readers.empty() && node.op->arity != Arity::sink) {
      const std::string which = node.name.empty() ? "this " + node.op->name : "'" + node.name + "'";
      throw JobError{
          node.item->at,
          fmt::format("nothing uses the result of {}; write it or remove the node", which)};
    }
  }
  return {std::move(nodes), std::move(order)};
}

Wiring leading_to(int last, std::vector<WiredNode> nodes) {
  for (WiredNode& node : nodes) node.readers.clear();
  std::vector<int> order;
  const std::function<void(int)> include = [&](int reader) {
    for (int& input : nodes[reader].inputs) {
      while (nodes[input].op->arity == OpSpec::Arity::sink) input = nodes[input].inputs[0];
      nodes[input].readers.push_back(reader);
      if (nodes[input].readers.size() == 1) include(input);
    }
    order.push_back(reader);
  };
  include(last);
  return {std::move(nodes), std::move(order)};
}

}  // namespace flowrun
