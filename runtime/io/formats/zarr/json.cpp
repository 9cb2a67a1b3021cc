#include "runtime/io/formats/zarr/json.hpp"

namespace flowrun::zarr {
namespace {

constexpr int kDeepest = 64;
constexpr size_t kMostAxes = 32;

std::string strict_json(std::string_view text) {
  std::string strict;
  int depth = 0;
  while (!text.empty()) {
    size_t size = 1;
    bool needs_quotes = false;
    if (text[0] == '"') {
      while (size < text.size() && text[size] != '"') size += text[size] == '\\' ? 2 : 1;
      size = std::min(size + 1, text.size());
    }
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (text[0] != word[0] || !text.starts_with(word)) continue;
      size = word.size();
      needs_quotes = true;
    }
    if (text[0] == ']' || text[0] == '}') --depth;
    if ((text[0] == '[' || text[0] == '{') && ++depth > kDeepest)
      throw InputError{fmt::format("it is nested more than {} levels deep", kDeepest)};
    strict.append(needs_quotes ? 1 : 0, '"')
        .append(text, 0, size)
        .append(needs_quotes ? 1 : 0, '"');
    text.remove_prefix(size);
  }
  return strict;
}

}  // namespace

Json parse_object(std::string_view text) {
  try {
    Json parsed = Json::parse(strict_json(text));
    if (!parsed.is_object()) throw InputError{"it is not a JSON object"};
    return parsed;
  } catch (const Json::exception& error) {
    const std::string_view problem = error.what();
    throw InputError{
        fmt::format("it is not JSON: {}", problem.substr(problem.find("] ") + 2, 200))};
  }
}

const Json& member(const Json& object, const std::string& key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::string excerpt(const Json& value) {
  constexpr size_t kLongest = 80;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

void refuse_member(const Json& object, const std::string& key) {
  if (!object.contains(key)) throw InputError{fmt::format("its metadata lacks '{}'", key)};
  throw InputError{fmt::format("its metadata has {} for '{}', which flowrun can't read",
                               excerpt(object[key]), key)};
}

std::string text_in(const Json& object, const std::string& key, const char* fallback) {
  const Json& value = member(object, key);
  if (value.is_null() && fallback != nullptr) return fallback;
  if (!value.is_string()) refuse_member(object, key);
  return value.get<std::string>();
}

Shape sizes_in(const Json& object, const std::string& key, int64_t least) {
  const Json& list = member(object, key);
  if (!list.is_array()) refuse_member(object, key);
  if (list.size() > kMostAxes)
    throw InputError{fmt::format("it has {} axes, and the limit is {}", list.size(), kMostAxes)};
  Shape sizes;
  for (const Json& size : list) {
    if (!size.is_number_unsigned() || size.get<std::uint64_t>() > kMaxElements ||
        size.get<int64_t>() < least)
      refuse_member(object, key);
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

}  // namespace flowrun::zarr
