#include "kernels/expr/units.hpp"

namespace flowrun {
namespace {

using Form = Formula::Form;

// Only the facts that still describe this part's values.
Metadata quantity_of(const Node& node, const Formula& part) {
  const auto is = [&](std::initializer_list<std::string_view> texts) {
    return part.form != Form::field && std::ranges::count(texts, part.text) > 0;
  };
  Metadata quantity;
  if (part.form == Form::name) {
    const auto input = std::ranges::find(node.input_names, part.text);
    if (input != node.input_names.end())
      quantity.keep_quantity(node.inputs[input - node.input_names.begin()].meta);
    return quantity;
  }
  // A constant that is added may turn kelvins into degrees, but one that replaces or bounds a value
  // is in its units.
  const bool picks = is({"where", "minimum", "maximum", "clip"});
  if (!picks && !is({"+", "-", "abs"})) return {};
  std::optional<MetaEntries> common;
  for (const Formula& operand : std::span{part.args}.subspan(is({"where"}) ? 1 : 0)) {
    const bool is_constant =
        operand.form == Form::literal || (operand.form == Form::name && operand.text == "nan");
    if (picks && is_constant) continue;
    const MetaEntries own = quantity_of(node, operand).facts;
    if (!common) common = own;
    std::erase_if(*common, [&](const auto& fact) {
      return !own.contains(fact.first) || own.at(fact.first) != fact.second;
    });
  }
  Metadata shared{.facts = common.value_or(MetaEntries{})};
  if (picks) return shared;
  quantity.keep_units(shared);
  return quantity;
}

}  // namespace

void keep_units(const Node& node, const Formula& formula) {
  node.result_meta.keep_quantity(quantity_of(node, formula));
}

}  // namespace flowrun
