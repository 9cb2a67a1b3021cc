#include "kernels/common/given_meta.hpp"

#include <charconv>
#include <cmath>

namespace flowrun {
namespace {

// A name that flowrun doesn't know holds a number only if that would be written the same way, so
// that 007 and 1.10 stay text.
MetaValue value_of(const std::string& name, const Field& field) {
  std::string text = field.text();
  if (is_text_entry(name)) return text;
  const auto spelt_as = [&](auto number) {
    std::from_chars(text.data(), text.data() + text.size(), number);
    return fmt::format("{}", number) == text ? std::optional{number} : std::nullopt;
  };
  if (const std::optional<int64_t> whole = spelt_as(int64_t{})) return *whole;
  if (is_numeric_entry(name)) return field.number();
  const std::optional<double> real = spelt_as(double{});
  return real && std::isfinite(*real) ? MetaValue{*real} : text;
}

}  // namespace

void set_given_meta(const Args& args, const Stream& stream, Metadata& meta) {
  const std::optional<Field> given = args.find("meta");
  if (!given) return;
  const Item& map = given->item();
  if (map.form != Item::Form::map) given->refuse("expected a map, such as {sample_rate: 48000}");
  const size_t rank = stream.frame.size() + (stream.axis == StreamAxis::absent ? 0 : 1);
  const auto set_entries = [&](bool of_time, Metadata& into) {
    for (size_t k = 0; k < map.keys.size(); ++k) {
      const std::string& name = map.keys[k].text;
      const Field field{name, map.items[k]};
      if (of_time == (name == "sample_rate" || name == "tsamp"))
        field.blame([&] { into.set(name, value_of(name, field), rank); });
    }
  };
  set_entries(false, meta);
  if (stream.axis != StreamAxis::absent || rank != 1 || !meta.axis(0).is_frequency())
    return set_entries(true, meta);
  // A lone spectrum has no axis of time, so how long it took is only a fact about it.
  Metadata timed;
  set_entries(true, timed);
  for (const auto& [name, value] : timed.entries()) meta.facts[name] = value;
}

}  // namespace flowrun
