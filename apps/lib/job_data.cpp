#include "apps/lib/job_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace flowrun {
namespace {

Item item_of(const Setting& setting, const Location& at) {
  if (setting.form() == Setting::Form::text) return Item::scalar(setting.text(), at);
  if (setting.form() == Setting::Form::nothing) return {Item::Form::null, at};
  Item item{setting.form() == Setting::Form::list ? Item::Form::list : Item::Form::map, at};
  std::set<std::string_view> seen;
  for (const std::string& key : setting.keys()) {
    if (!seen.insert(key).second) throw JobError{at, fmt::format("duplicate key '{}'", key)};
    item.keys.push_back(Item::scalar(key, at));
  }
  for (const Setting& entry : setting.entries()) item.items.push_back(item_of(entry, at));
  return item;
}

Item node_item(const Setting& node, size_t position) {
  std::string place = fmt::format("nodes[{}]", position);
  const auto name = std::ranges::find(node.keys(), "name");
  if (name != node.keys().end())
    place += fmt::format(" '{}'", node.entries()[name - node.keys().begin()].text());
  return item_of(node, {place});
}

void escape_dollars(Item& item) {
  std::string text;
  for (const char letter : item.text) text.append(letter == '$' ? 2 : 1, letter);
  item.text = item.formula = text;
  std::ranges::for_each(item.items, escape_dollars);
}

}  // namespace

Item job_item(const Setting& job) {
  if (job.form() != Setting::Form::map) return item_of(job, {"job"});
  Item root{Item::Form::map, {"job"}};
  for (size_t k = 0; k < job.keys().size(); ++k) {
    const std::string& key = job.keys()[k];
    const Setting& section = job.entries()[k];
    if (root.find(key) != nullptr) throw JobError{root.at, fmt::format("duplicate key '{}'", key)};
    root.keys.push_back(Item::scalar(key, root.at));
    if (key != "nodes" || section.form() != Setting::Form::list) {
      root.items.push_back(item_of(section, {key}));
      continue;
    }
    Item& nodes = root.items.emplace_back(Item{Item::Form::list, root.at});
    for (const Setting& node : section.entries())
      nodes.items.push_back(node_item(node, nodes.items.size()));
  }
  return root;
}

Item literal_node_item(const Setting& node, size_t position) {
  Item item = node_item(node, position);
  escape_dollars(item);
  return item;
}

}  // namespace flowrun
