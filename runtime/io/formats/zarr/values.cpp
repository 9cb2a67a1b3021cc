#include "runtime/io/formats/zarr/values.hpp"

#include <bit>
#include <charconv>

#include "runtime/base/exact.hpp"
#include "runtime/expr/codec.hpp"
#include "runtime/io/formats/npy_types.hpp"

namespace flowrun::zarr {
namespace {

std::optional<long double> number_from(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number_unsigned()) return value.get<u64>();
  if (value.is_number_integer()) return value.get<i64>();
  if (value.is_number()) return value.get<f64>();
  if (value == "NaN") return NAN;
  if (value == "Infinity" || value == "+Infinity") return INFINITY;
  if (value == "-Infinity") return -INFINITY;
  return std::nullopt;
}

// As in "0x7fc00001", which can spell any NaN.
std::optional<u64> bits_in_hex(std::string_view text, int bits) {
  u64 value = 0;
  if (!text.starts_with("0x") || std::ssize(text) != 2 + bits / 4) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), value, 16);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

// Of a real number, or of one part of a complex one.
std::optional<u64> bits_of(const Json& value, DType dtype) {
  const int bits = info(dtype).bits / parts_of(dtype);
  if (value.is_null()) return 0;
  std::optional<long double> number = number_from(value);
  if (!number && value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (text.starts_with("0x")) return bits_in_hex(text, bits);
    if (const auto spelt = numbers_spelt("", text); spelt.size() == 1) number = spelt[0];
  }
  if (!number) return std::nullopt;
  if (dtype == DType::boolean) return *number != 0 ? 1 : 0;
  if (is_integer(dtype)) {
    if (!integer_holds(dtype, *number)) return std::nullopt;
    return *number < 0 ? static_cast<u64>(static_cast<i64>(*number)) : static_cast<u64>(*number);
  }
  const auto single = static_cast<f32>(*number);
  if (dtype == DType::float16) return codec::float16::encode(single);
  if (dtype == DType::bfloat16) return codec::bfloat16::encode(single);
  if (bits == 32) return std::bit_cast<u32>(single);
  return std::bit_cast<u64>(static_cast<f64>(*number));
}

// In version 3, xarray writes a float's `_FillValue` as its eight bytes in Base64.
std::optional<f64> float_in_base64(const Json& value) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  if (text.size() != 12 || text.find_first_not_of(kDigits) != 11 || text[11] != '=')
    return std::nullopt;
  Int128 bits = 0;
  for (const char digit : text.substr(0, 11)) bits = bits << 6 | kDigits.find(digit);
  return std::bit_cast<f64>(__builtin_bswap64(static_cast<u64>(bits >> 2)));
}

Attribute attribute_from(const std::string& name, const Json& value) {
  if (const std::optional<f64> mark = float_in_base64(value); mark && is_mark(name))
    return {.numbers = {*mark}};
  if (value.is_string() && !(is_cf_attribute(name) && number_from(value)))
    return {.text = value.get<std::string>()};
  if (value.is_object()) return {};
  Attribute attribute{.is_whole = true};
  for (const Json& item : value) {  // of which a number has one
    const std::optional<long double> number = number_from(item);
    if (!number) return {};
    attribute.numbers.push_back(*number);
    attribute.is_whole = attribute.is_whole && (item.is_number_integer() || item.is_boolean());
  }
  return attribute;
}

}  // namespace

ItemType type_in(const Json& object, const std::string& key) {
  const Json& value = member(object, key);
  if (value.is_null()) refuse_member(object, key);
  const std::string name = value.is_string() ? value.get<std::string>() : "";
  for (auto k = DType::boolean; k <= DType::complex128; k = DType(static_cast<int>(k) + 1)) {
    if (name == name_of(k)) return {k};
  }
  if (name.find_first_of("<>|") == 0 && name.find_first_not_of("0123456789", 2) == name.npos) {
    const NpyType type = parse_npy_type(value.dump(), true);
    return {type.dtype, type.swapped};
  }
  throw InputError{fmt::format("its dtype {} is not a numeric one that flowrun reads",
                               excerpt(value.contains("name") ? value["name"] : value))};
}

std::vector<u8> fill_value_of(const Json& array, ItemType type) {
  const Json& value = member(array, "fill_value");
  const int parts = parts_of(type.dtype);
  const int64_t size = type.bytes() / parts;
  const bool is_pair = parts == 2 && value.is_array() && value.size() == 2;
  std::vector<u8> item(type.bytes());
  for (int part = 0; part < (is_pair ? 2 : 1); ++part) {
    const std::optional<u64> bits = bits_of(is_pair ? value[part] : value, type.dtype);
    if (!bits) refuse_member(array, "fill_value");
    for (int64_t k = 0; k < size; ++k)
      item[part * size + (type.swapped ? size - 1 - k : k)] = static_cast<u8>(*bits >> 8 * k);
  }
  return item;
}

AttributeMap attributes_from(const Json& object) {
  AttributeMap attributes;
  if (!object.is_object()) return attributes;
  for (const auto& [name, value] : object.items()) attributes[name] = attribute_from(name, value);
  return attributes;
}

}  // namespace flowrun::zarr
