#include "runtime/job/keys.hpp"

#include <cctype>
#include <ranges>

#include "runtime/base/text.hpp"
#include "runtime/expr/formula.hpp"

namespace flowrun {
namespace {

Number constant_of(const Field& field) {
  std::string text = field.formula();
  const std::string word = lower_case(text);
  if (word.ends_with(".inf") || word == ".nan") std::erase(text = word, '.');  // YAML's spellings
  try {
    Number number = evaluate(parse_formula(text), {});
    if (!number.im && number.dtype != DType::boolean) return number;
  } catch (const InputError& error) {
    field.refuse(fmt::format("'{}' is not a number ({})", field.text(), error.what()));
  }
  field.refuse(fmt::format("'{}' is not a real number", field.text()));
}

}  // namespace

void Field::refuse(const std::string& problem) const {
  throw JobError{item_.at, fmt::format("{}: {}", key_, problem)};
}

std::string Field::text() const {
  if (is_scalar()) return item_.text;
  refuse(item_.form == Item::Form::null ? "a value is missing"
                                        : "expected one value; should this be in quotes?");
}

std::string Field::formula() const { return is_scalar() ? item_.formula : text(); }

bool Field::flag() const {
  const std::string word = lower_case(text());
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  refuse(fmt::format("expected true or false, not '{}'", text()));
}

double Field::number() const { return constant_value(constant_of(*this).re).value_or(0); }

int64_t Field::integer(int64_t least, int64_t most) const {
  const std::optional<int64_t> value = whole_number(constant_of(*this));
  if (!value) refuse(fmt::format("expected a whole number, not '{}'", text()));
  if (*value < least) refuse(fmt::format("must be at least {}, not {}", least, *value));
  if (*value > most) refuse(fmt::format("must be at most {}, not {}", most, *value));
  return *value;
}

int64_t Field::size() const {
  const std::string word = text();
  const bool has_unit = !word.empty() && std::isalpha(word.back()) != 0 && !word.starts_with("0x");
  return has_unit ? blame([&] { return parse_size(word); }) : integer(0);
}

double Field::seconds() const {
  return blame([&] { return parse_seconds(text()); });
}

DType Field::dtype() const {
  return blame([&] { return dtype_named(text()); });
}

std::vector<Field> Field::list() const {
  if (item_.form == Item::Form::map) refuse("expected a list");
  if (item_.form != Item::Form::list) return {*this};
  std::vector<Field> fields;
  fields.reserve(item_.items.size());
  for (const Item& entry : item_.items) fields.emplace_back(key_, entry);
  return fields;
}

Shape Field::integers(int64_t least) const {
  Shape values;
  for (const Field& entry : list()) values.push_back(entry.integer(least));
  return values;
}

Args::Args(const Item& map, std::string_view owner, std::span<const Key> keys,
           std::span<const Key> more_keys)
    : map_{map}, owner_{owner}, keys_{keys, more_keys} {
  if (map.form != Item::Form::map && map.form != Item::Form::null) {
    throw JobError{map.at, fmt::format("{} must be a map of keys and values", owner)};
  }
  for (size_t k = 0; k < map.keys.size(); ++k) {
    const Item& key = map.keys[k];
    if (declared(key.text) != nullptr) continue;
    std::vector<std::string> names;
    for (const Key& known : std::views::join(keys_)) names.push_back(known.name);
    const bool split_value = k > 0 && map.items[k].form == Item::Form::null;
    const std::string hint =
        split_value
            ? fmt::format("; if it belongs to '{}', put that value in quotes", map.keys[k - 1].text)
            : suggest(key.text, names);
    throw JobError{key.at, fmt::format("{} has no key '{}'{}", owner, key.text, hint)};
  }
  for (const Key& key : std::views::join(keys_)) {
    if (key.required && !has(key.name)) (*this)[key.name];
    if (key.takes != Key::Takes::choice || !has(key.name)) continue;
    const Field field = (*this)[key.name];
    if (std::ranges::count(key.choices, field.text()) == 0) {
      field.refuse(
          fmt::format("'{}' is unknown{}", field.text(), suggest(field.text(), key.choices)));
    }
  }
}

const Key* Args::declared(std::string_view name) const {
  for (const Key& key : std::views::join(keys_)) {
    if (key.name == name) return &key;
  }
  return nullptr;
}

bool Args::has(std::string_view key) const {
  const Item* item = map_.find(key);
  return item != nullptr && item->form != Item::Form::null;
}

std::optional<Field> Args::find(std::string_view key) const {
  if (has(key)) return Field{std::string{key}, *map_.find(key)};
  const std::string& fallback = declared(key)->fallback;
  if (fallback.empty()) return std::nullopt;
  return Field{std::string{key}, fallback == "[]" ? Item{Item::Form::list, map_.at}
                                                  : Item::scalar(fallback, map_.at)};
}

Field Args::operator[](std::string_view key) const {
  if (std::optional<Field> field = find(key)) return *std::move(field);
  if (const Item* empty = map_.find(key))
    Field{std::string{key}, *empty}.refuse("a value is missing");
  throw JobError{map_.at, fmt::format("{} needs the key '{}'", owner_, key)};
}

}  // namespace flowrun
