#include "runtime/job/params.hpp"

#include <cctype>
#include <set>

#include "runtime/base/text.hpp"
#include "runtime/expr/formula.hpp"
#include "runtime/job/settings.hpp"

namespace flowrun {
namespace {

constexpr size_t kLongestValue = 1 << 20;

bool is_name_letter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::vector<std::string> names_of(const Params& params) {
  std::vector<std::string> names;
  for (const auto& param : params) names.push_back(param.first);
  return names;
}

// Takes "name" or "{name}" off the front of `rest`.
std::string take_name(std::string_view& rest, const Location& at) {
  const bool braced = rest.starts_with('{');
  const size_t end =
      braced ? rest.find('}') : std::ranges::find_if_not(rest, is_name_letter) - rest.begin();
  if (end == 0 || end == std::string_view::npos) {
    throw JobError{at, "'$' must start $name or ${name}; write $$ for a dollar sign"};
  }
  std::string name{braced ? rest.substr(1, end - 1) : rest.substr(0, end)};
  rest.remove_prefix(end + (braced ? 1 : 0));
  return name;
}

void move_to(Item& item, const Location& at) {
  item.at = at;
  for (Item& entry : item.items) move_to(entry, at);
}

Item substitute_scalar(const Item& item, const Params& params) {
  Item result = Item::scalar("", item.at);
  for (std::string_view rest = item.text; !rest.empty();) {
    const bool is_param = rest.starts_with('$') && !rest.starts_with("$$");
    const char letter = rest[0];
    rest.remove_prefix(rest.starts_with("$$") ? 2 : 1);
    if (!is_param) {
      result.text += letter;
      result.formula += letter;
      continue;
    }
    const bool at_start = rest.size() + 1 == item.text.size();
    const std::string name = take_name(rest, item.at);
    const auto found = params.find(name);
    if (found == params.end()) {
      throw JobError{item.at,
                     fmt::format("unknown param '{}'{}", name, suggest(name, names_of(params)))};
    }
    Item value = found->second;
    if (at_start && rest.empty()) {
      move_to(value, item.at);
      return value;
    }
    if (value.form != Item::Form::scalar) {
      throw JobError{
          item.at,
          fmt::format("the param '{}' is a list, so it can't be part of a longer value", name)};
    }
    const bool one_token =
        std::ranges::all_of(value.text, [](char c) { return is_name_letter(c) || c == '.'; });
    result.text += value.text;
    result.formula += one_token ? value.formula : "(" + value.formula + ")";
    if (result.formula.size() > kLongestValue) throw JobError{item.at, "this value is too long"};
  }
  return result;
}

}  // namespace

Item param_from_text(const std::string& name, const std::string& text) {
  constexpr size_t kLongestShown = 100;
  const std::string origin =
      name + "=" + (text.size() > kLongestShown ? text.substr(0, kLongestShown / 2) + "..." : text);
  return text.starts_with('[') && text.ends_with(']') ? parse_yaml(text, origin)
                                                      : Item::scalar(text, {origin});
}

Params resolve_params(const Item& declared, const Params& given, Params fixed) {
  if (declared.form != Item::Form::map && declared.form != Item::Form::null) {
    throw JobError{declared.at, "params must be a map of names and defaults"};
  }
  std::vector<std::string> names;
  names.reserve(declared.keys.size());
  for (const Item& key : declared.keys) names.push_back(key.text);
  for (const auto& [name, value] : given) {
    if (declared.find(name) != nullptr) continue;
    if (std::ranges::count(runtime_keys(), name, &Key::name) > 0) {
      throw JobError{{value.at.file},
                     fmt::format("the job has no param '{}'; that is a key of `runtime`", name)};
    }
    throw JobError{{value.at.file},
                   fmt::format("the job has no param '{}'{}", name, suggest(name, names))};
  }
  for (size_t k = 0; k < names.size(); ++k) {
    const std::string& name = names[k];
    if (fixed.contains(name)) continue;
    const auto found = given.find(name);
    Item value = found != given.end() ? found->second : substitute(declared.items[k], fixed);
    if (value.form == Item::Form::null) {
      throw JobError{declared.keys[k].at,
                     fmt::format("the param '{0}' is required; give it as {0}=VALUE", name)};
    }
    if (value.form == Item::Form::map) {
      throw JobError{declared.keys[k].at,
                     fmt::format("the param '{}' must be a scalar or a list", name)};
    }
    fixed[name] = std::move(value);
  }
  return fixed;
}

Item substitute(Item item, const Params& params) {
  if (item.text.find('$') != std::string::npos) return substitute_scalar(item, params);
  for (Item& entry : item.items) entry = substitute(std::move(entry), params);
  return item;
}

std::map<std::string, Number> numeric_params(const Params& params) {
  std::map<std::string, Number> numbers;
  for (const auto& [name, value] : params) {
    static const std::set<std::string> kWords{"inf", "-inf", "nan", "true", "false"};
    if (value.text.find_first_of("0123456789") == std::string::npos && !kWords.contains(value.text))
      continue;
    try {
      numbers[name] = evaluate(parse_formula(value.formula), {});
    } catch (const InputError&) {
      continue;  // it is text
    }
  }
  return numbers;
}

}  // namespace flowrun
