#include <nlohmann/json.hpp>

#include "apps/flowrun/reference.hpp"

namespace flowrun {
namespace {

using Json = nlohmann::ordered_json;

// Any value may be text with a param in it, and any number may be arithmetic.
Json schema_of(const Key& key) {
  const Json param = {{"type", "string"}, {"pattern", "\\$"}};
  const Json number = {{"type", {"number", "string"}}};
  Json schema = Json::object();
  switch (key.takes) {
    case Key::Takes::flag:
      schema = {{"anyOf", {{{"type", "boolean"}}, param}}};
      break;
    case Key::Takes::choice:
      schema = {{"anyOf", {{{"enum", key.choices}}, param}}};
      break;
    case Key::Takes::integers:
      schema = {{"anyOf", {number, {{"type", {"array", "null"}}, {"items", number}}}}};
      break;
    case Key::Takes::anything:
    case Key::Takes::inputs:
    case Key::Takes::node:
      break;
    default:
      schema = number;
  }
  schema["description"] =
      key.help + (key.fallback.empty() ? "" : " Default: " + key.fallback + ".");
  return schema;
}

Json schema_of(std::span<const Key> keys) {
  Json schema = {{"type", "object"}, {"additionalProperties", false}, {"required", Json::array()}};
  for (const Key& key : keys) {
    schema["properties"][key.name] = schema_of(key);
    if (key.required) schema["required"].push_back(key.name);
  }
  return schema;
}

}  // namespace

std::string job_schema(const Registry& registry) {
  Json node = {{"type", "object"}, {"required", {"op"}}};
  for (const OpSpec& op : registry) {
    node["properties"]["op"]["oneOf"].push_back({{"const", op.name}, {"description", op.summary}});
    std::vector<Key> keys = op.keys;
    std::ranges::copy(op.other_keys(), std::back_inserter(keys));
    node["allOf"].push_back(
        {{"if", {{"properties", {{"op", {{"const", op.name}}}}}, {"required", {"op"}}}},
         {"then", schema_of(keys)}});
  }
  Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "flowrun job"}};
  schema.update(schema_of(job_keys()));
  Json& properties = schema["properties"];
  properties["params"]["type"] = "object";
  properties["each"].update({{"type", "object"}, {"minProperties", 1}, {"maxProperties", 1}});
  properties["nodes"].update({{"type", "array"}, {"minItems", 1}, {"items", node}});
  properties["runtime"].update(schema_of(runtime_keys()));
  return schema.dump(2) + "\n";
}

}  // namespace flowrun
