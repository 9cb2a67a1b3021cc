#include "runtime/io/formats/npy_types.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <flowrun/errors.hpp>
#include <nlohmann/json.hpp>

#include "runtime/io/formats/json_string.hpp"

namespace flowrun {
namespace {

constexpr std::string_view kKindLetters = "biufc";  // in the order of Kind
constexpr size_t kMostFields = 64;

[[noreturn]] void damaged() { throw InputError{"its .npy header is damaged"}; }

bool take(std::string_view& text, char wanted) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const bool found = text.starts_with(wanted);
  if (found) text.remove_prefix(1);
  return found;
}

// Python's spelling is turned into JSON's, whose reader then gives UTF-8.
std::string take_string(std::string_view& text, bool is_utf8) {
  const char quote = take(text, '"') ? '"' : '\'';
  if (quote == '\'' && !take(text, quote)) damaged();
  std::string json = "\"";
  for (; !text.starts_with(quote); text.remove_prefix(1)) {
    if (text.size() < 2) damaged();
    const auto letter = static_cast<unsigned char>(text[0]);
    if (letter == '\\') {
      text.remove_prefix(1);
      json += text[0] == 'x' ? "\\u00" : text[0] == '\'' ? "'" : std::string{'\\', text[0]};
    } else if (letter == '"' || (letter >= 128 && !is_utf8)) {
      json += fmt::format("\\u{:04x}", letter);
    } else {
      json += text[0];
    }
  }
  text.remove_prefix(1);
  const nlohmann::json parsed = nlohmann::json::parse(json + '"', nullptr, false);
  if (!parsed.is_string()) damaged();
  return parsed.get<std::string>();
}

// As in "<f4".
int size_in(std::string_view code) {
  int bytes = 0;
  if (code.size() >= 3) std::from_chars(code.begin() + 2, code.end(), bytes);
  return bytes;
}

NpyType scalar_type(const std::string& code, const std::string& owner) {
  const int bytes = size_in(code);
  const size_t kind = bytes > 0 ? kKindLetters.find(code[1]) : std::string_view::npos;
  if (kind == std::string_view::npos || bytes > (code[1] == 'c' ? 16 : 8)) {
    throw InputError{
        fmt::format("{} dtype '{}' is not a numeric one that flowrun reads", owner, code)};
  }
  return {dtype_of(static_cast<Kind>(kind), 8 * bytes), code[0] == '>' && bytes > 1};
}

// A field without a name is a gap.
void take_field(std::string_view& text, bool is_utf8, NpyType& record) {
  const auto refuse = [](const std::string& which) {
    throw InputError{fmt::format(
        "its structured array has {}; each field must be one number under one name", which)};
  };
  if (take(text, '(')) refuse("a field with a title");
  const std::string name = take_string(text, is_utf8);
  if (!take(text, ',')) damaged();
  if (take(text, '[')) refuse(fmt::format("a structure in its field '{}'", name));
  const std::string code = take_string(text, is_utf8);
  if (!take(text, ')')) refuse(fmt::format("an array in its field '{}'", name));
  if (!name.empty()) {
    if (record.fields.size() == kMostFields) refuse(fmt::format("over {} fields", kMostFields));
    const NpyType own =
        scalar_type(code, fmt::format("in its structured array's field '{}', the", name));
    record.fields.push_back({name, own.dtype, record.record_bytes, own.swapped});
  }
  if (size_in(code) <= 0) damaged();
  record.record_bytes += size_in(code);
}

}  // namespace

NpyType parse_npy_type(std::string_view text, bool is_utf8) {
  std::string_view rest = text;
  NpyType type;
  if (take(rest, '[')) {
    for (; take(rest, '('); take(rest, ',')) take_field(rest, is_utf8, type);
    if (!take(rest, ']') || type.fields.empty()) damaged();
  } else {
    type = scalar_type(take_string(rest, is_utf8), "its");
  }
  type.text = text.substr(0, text.size() - rest.size());
  return type;
}

std::string npy_type_text(DType dtype) {
  const DTypeInfo& type = info(dtype);
  return fmt::format("'{}{}{}'", type.bits == 8 ? '|' : '<',
                     kKindLetters[static_cast<int>(type.kind)], type.bits / 8);
}

// A JSON string is a Python one too.
std::string npy_type_text(std::span<const RecordField> fields) {
  std::vector<std::string> entries;
  for (const RecordField& field : fields) {
    if (field.name.empty()) throw InputError{"a field of a .npy file needs a name"};
    entries.push_back(fmt::format("({}, {})", json_string(field.name), npy_type_text(field.dtype)));
  }
  return fmt::format("[{}]", fmt::join(entries, ", "));
}

}  // namespace flowrun
