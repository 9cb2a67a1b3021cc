#include "runtime/io/formats/zarr/documents.hpp"

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/io/formats/shared_axes.hpp"

namespace flowrun::zarr {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson named(const char* name, const OrderedJson& configuration) {
  return {{"name", name}, {"configuration", configuration}};
}

OrderedJson description_of(const TileCodec& codec) {
  using enum TileCodec::Kind;
  if (codec.kind == crc32c) return {{"name", "crc32c"}};
  if (codec.kind == gzip) return named("gzip", {{"level", codec.level}});
  if (codec.kind == zstd) return named("zstd", {{"level", codec.level}, {"checksum", false}});
  return named("blosc", {{"cname", codec.inner == TileCodec::Inner::zstd ? "zstd" : "lz4"},
                         {"clevel", codec.level},
                         {"shuffle", codec.shuffles_bits ? "bitshuffle" : "shuffle"},
                         {"typesize", codec.item_bytes},
                         {"blocksize", 0}});
}

OrderedJson chain_of(const std::vector<TileCodec>& codecs) {
  OrderedJson chain = OrderedJson::array({named("bytes", {{"endian", "little"}})});
  for (const TileCodec& codec : codecs) chain.push_back(description_of(codec));
  return chain;
}

// xarray wants the `_FillValue` of floats as a little-endian float64 in base 64.
std::string in_base64(double value) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const Int128 bits = Int128{__builtin_bswap64(std::bit_cast<u64>(value))} << 2;
  std::string text;
  for (int shift = 60; shift >= 0; shift -= 6) text += kDigits[(bits >> shift) & 63];
  return text + '=';
}

OrderedJson attribute_for(const std::string& name, const MetaValue& value, DType dtype) {
  if (const std::string* text = std::get_if<std::string>(&value)) {
    if (name != "_FillValue" && name != "missing_value") return *text;
    // Several marks, or one that only a uint64 holds, pass through the metadata as text.
    std::string list = "[" + *text + "]";
    std::ranges::replace(list, ' ', ',');
    const OrderedJson marks = OrderedJson::parse(list, nullptr, false);
    return marks.is_discarded() ? OrderedJson(*text) : marks.size() == 1 ? marks[0] : marks;
  }
  const double number = *number_in(value);
  if (name == "_FillValue" && info(dtype).kind == Kind::real) return in_base64(number);
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return std::visit([](const auto& plain) { return OrderedJson(plain); }, value);
}

OrderedJson array_document(DType dtype, const Shape& shape, const Shape& chunk,
                           const OrderedJson& codecs, const MetaEntries& entries) {
  OrderedJson attributes = OrderedJson::object();
  for (const auto& [name, value] : entries) attributes[name] = attribute_for(name, value, dtype);
  const OrderedJson zero = dtype == DType::boolean ? OrderedJson(false) : OrderedJson(0);
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", shape},
          {"data_type", name_of(dtype)},
          {"chunk_grid", named("regular", {{"chunk_shape", chunk}})},
          {"chunk_key_encoding", named("default", {{"separator", "/"}})},
          {"fill_value", is_complex(dtype) ? OrderedJson::array({0, 0}) : zero},
          {"codecs", codecs},
          {"attributes", attributes}};
}

OrderedJson document_of(const OutputArray& array) {
  const Shape chunk = array.rank() == 0 ? Shape{} : array.grid.tile;
  OrderedJson codecs = chain_of(array.codecs);
  if (!array.shard.empty()) {
    codecs = OrderedJson::array(
        {named("sharding_indexed", {{"chunk_shape", chunk},
                                    {"codecs", codecs},
                                    {"index_codecs", chain_of({{TileCodec::Kind::crc32c}})},
                                    {"index_location", "end"}})});
  }
  return array_document(array.info.dtype, array.shape(), array.shard.empty() ? chunk : array.shard,
                        codecs, array.info.meta.entries());
}

OrderedJson root_array(const OutputArray& array) {
  OrderedJson document = document_of(array);
  for (size_t k = 0; k < array.rank(); ++k) {
    const std::string name = array.info.meta.axis(k).dimension.name;
    if (name.empty()) continue;
    OrderedJson& names = document["dimension_names"];
    names[array.rank() - 1];  // the others are null
    names[k] = name;
  }
  return document;
}

// By path, without the root.
std::map<std::string, OrderedJson> members_of_group(const std::deque<OutputArray>& arrays,
                                                    const OrderedJson& group) {
  std::map<std::string, OrderedJson> members;
  const SharedAxes shared{arrays};
  for (size_t a = 0; a < arrays.size(); ++a) {
    const std::filesystem::path path = arrays[a].name();
    OrderedJson& names = (members[path] = document_of(arrays[a]))["dimension_names"] =
        OrderedJson::array();
    for (const size_t k : shared.of_array[a]) names.push_back(shared.axes[k].name);
    for (auto above = path.parent_path(); !above.empty(); above = above.parent_path())
      members[above] = group;
  }
  for (const SharedAxes::Axis& axis : shared.axes) {
    if (!axis.coordinate) continue;
    OrderedJson& document = members[axis.path()] =
        array_document(axis.coordinate->dtype, {axis.length}, {std::max<int64_t>(axis.length, 1)},
                       chain_of({{TileCodec::Kind::crc32c}}), axis.coordinate->attributes);
    document["dimension_names"] = OrderedJson::array({axis.name});
  }
  return members;
}

std::string text_of(const OrderedJson& document) {
  return document.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

}  // namespace

// The root of a group repeats its members' documents, where xarray looks first.
std::map<std::string, std::string> documents_for(const std::deque<OutputArray>& arrays,
                                                 bool as_group) {
  if (!as_group) return {{"zarr.json", text_of(root_array(arrays[0]))}};
  OrderedJson root = {
      {"zarr_format", 3}, {"node_type", "group"}, {"attributes", OrderedJson::object()}};
  const std::map<std::string, OrderedJson> members = members_of_group(arrays, root);
  root["consolidated_metadata"] = {
      {"kind", "inline"}, {"must_understand", false}, {"metadata", members}};
  std::map<std::string, std::string> documents{{"zarr.json", text_of(root)}};
  for (const auto& [path, document] : members) documents[path + "/zarr.json"] = text_of(document);
  return documents;
}

std::string chunk_key(const Shape& position, size_t rank) {
  return rank == 0 ? "c" : fmt::format("c/{}", fmt::join(position, "/"));
}

}  // namespace flowrun::zarr
