#pragma once

#include <flowrun/errors.hpp>
#include <string>
#include <vector>

namespace flowrun {

// A piece of a YAML document, and where it was written. Scalars stay text until a key asks for
// more.
struct Item {
  enum class Form : std::uint8_t { null, scalar, list, map };

  Form form = Form::null;
  Location at{};
  std::string text{};
  std::string formula{};  // `text`, with parentheses around each param that was put into it
  std::vector<Item> items{};
  std::vector<Item> keys{};  // of a map, one for each item

  static Item scalar(const std::string& text, Location at) {
    return {Form::scalar, std::move(at), text, text};
  }

  const Item* find(std::string_view key) const {
    for (size_t k = 0; k < keys.size(); ++k) {
      if (keys[k].text == key) return &items[k];
    }
    return nullptr;
  }
};

// Refuses what YAML would let pass silently: duplicate keys, tags, merges and further documents.
Item parse_yaml(const std::string& text, const std::string& file);

}  // namespace flowrun
