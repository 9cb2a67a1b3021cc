#include "runtime/io/formats/zarr/layout.hpp"

#include <numeric>
#include <set>

#include "runtime/io/codecs/shard.hpp"

namespace flowrun::zarr {
namespace {

using CodecKind = TileCodec::Kind;

constexpr size_t kMostCodecs = 16;
constexpr int64_t kMostChunksInAShard = int64_t{1} << 22;

// One of version 3's extension points: a name, alone or with a configuration.
struct Named {
  explicit Named(const Json& value)
      : name{value.is_string() ? value.get<std::string>() : text_in(value, "name")},
        configuration{member(value, "configuration")} {}

  std::string name;
  const Json& configuration;
};

[[noreturn]] void refuse_unknown(const char* what, const std::string& name) {
  throw InputError{
      fmt::format("it uses the {} {}, which flowrun doesn't read", what, excerpt(name))};
}

Shape chunk_shape_in(const Json& object, const char* key, const Shape& shape) {
  Shape chunk = sizes_in(object, key, elements(shape) == 0 ? 0 : 1);
  if (chunk.size() != shape.size()) refuse_member(object, key);
  for (int64_t& size : chunk) size = std::max<int64_t>(size, 1);
  return chunk;
}

char separator_in(const Json& object, const char* key, const char* fallback) {
  const std::string separator = text_in(object, key, fallback);
  if (separator != "." && separator != "/") refuse_member(object, key);
  return separator[0];
}

const Json& codecs_in(const Json& object, const char* key) {
  const Json& list = member(object, key);
  if (!list.is_array() && !list.is_null()) refuse_member(object, key);
  if (list.size() > kMostCodecs)
    throw InputError{
        fmt::format("it has {} codecs, and the limit is {}", list.size(), kMostCodecs)};
  return list;
}

TileCodec delta_codec(const Json& configuration) {
  using enum TileCodec::Differences::Of;
  const ItemType items = type_in(configuration, "dtype");
  const char* key = member(configuration, "astype").is_null() ? "dtype" : "astype";
  const ItemType stored = type_in(configuration, key);
  const bool are_integers = !is_inexact(items.dtype) && !is_inexact(stored.dtype) &&
                            items.dtype != DType::boolean && stored.bytes() <= items.bytes();
  const bool are_floats = items.dtype == stored.dtype &&
                          (items.dtype == DType::float32 || items.dtype == DType::float64);
  if ((!are_integers && !are_floats) || (stored.bytes() > 1 && stored.swapped != items.swapped)) {
    throw InputError{fmt::format("it uses the codec \"delta\" with {}, which flowrun doesn't read",
                                 excerpt(configuration))};
  }
  const bool is_signed = info(stored.dtype).kind == Kind::signed_int;
  return {.kind = CodecKind::delta,
          .item_bytes = items.bytes(),
          .differences = {are_floats ? floats : (is_signed ? signed_ints : unsigned_ints),
                          stored.bytes(), items.swapped}};
}

// Those that both versions have. Version 3 may put "numcodecs." before the name.
void add_common_codec(const std::string& full_name, const Json& configuration,
                      std::vector<TileCodec>& chain) {
  static const std::map<std::string, CodecKind> kWithoutSettings{
      {"zlib", CodecKind::zlib},     {"gzip", CodecKind::gzip},
      {"zstd", CodecKind::zstd},     {"lz4", CodecKind::lz4},
      {"crc32c", CodecKind::crc32c}, {"fletcher32", CodecKind::fletcher32}};
  const std::string name = full_name.substr(full_name.starts_with("numcodecs.") ? 10 : 0);
  if (name == "bitround") return;  // which loses bits, and leaves nothing to undo
  if (text_in(configuration, "location", "end") != "end") refuse_member(configuration, "location");
  if (kWithoutSettings.contains(name)) return chain.push_back({kWithoutSettings.at(name)});
  if (name == "delta") return chain.push_back(delta_codec(configuration));
  if (name == "blosc") {
    using enum TileCodec::Inner;
    const Json& inner = member(configuration, "cname");
    return chain.push_back({.kind = CodecKind::blosc,
                            .inner = inner == "lz4" ? lz4 : (inner == "zstd" ? zstd : none)});
  }
  if (name != "shuffle") refuse_unknown("codec", full_name);
  const Json size = configuration.contains("elementsize") ? configuration["elementsize"] : Json(4U);
  if (!size.is_number_unsigned() || size.get<u64>() > kMaxElements)
    refuse_member(configuration, "elementsize");
  if (size > 1) chain.push_back({.kind = CodecKind::shuffle, .item_bytes = size.get<int64_t>()});
}

Shape reversed_axes(size_t rank) {
  Shape order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

// Version 3's list: codecs between arrays, then one that makes bytes, then codecs between bytes.
class ChainReader {
 public:
  ChainReader(const Json& owner, const char* key, Shape shape, DType dtype, const Json& array)
      : type{dtype}, shape_{std::move(shape)}, array_{array} {
    for (const Json& entry : codecs_in(owner, key)) add(Named{entry});
    if (!has_bytes_) throw InputError{fmt::format("its '{}' lack the codec \"bytes\"", key)};
  }

  std::vector<TileCodec> chain;
  ItemType type;

 private:
  void add(const Named& codec) {
    const std::string& name = codec.name;
    if (name == "transpose") {
      require_place(name, false);
      add_transposition(codec.configuration);
    } else if (name == "bytes" || name == "endian" || name == "sharding_indexed") {
      require_place(name, false);
      has_bytes_ = true;
      if (name == "sharding_indexed") return add_sharding(codec.configuration);
      set_byte_order(codec.configuration);
    } else {
      add_common_codec(name, codec.configuration, chain);
      if (name.ends_with("bitround")) return;
      require_place(name, !name.ends_with("delta"));
      if (!has_bytes_) item_bytes_ = chain.back().differences.bytes;
    }
  }

  void require_place(const std::string& name, bool takes_bytes) const {
    if (has_bytes_ != takes_bytes)
      throw InputError{fmt::format("its codec {} is out of order", excerpt(name))};
  }

  void add_transposition(const Json& configuration) {
    const Json& given = member(configuration, "order");
    if (given == "C") return;  // as a draft of the specification spelt it
    const Shape axes = reversed_axes(shape_.size());
    const Shape order = given == "F" ? axes : sizes_in(configuration, "order", 0);
    if (!std::ranges::is_permutation(order, axes)) refuse_member(configuration, "order");
    if (std::ranges::is_sorted(order)) return;
    chain.push_back(
        {.kind = CodecKind::transpose, .item_bytes = item_bytes_, .shape = shape_, .order = order});
    for (size_t k = 0; k < order.size(); ++k) shape_[k] = chain.back().shape[order[k]];
  }

  void set_byte_order(const Json& configuration) {
    const std::string endian = text_in(configuration, "endian", "little");
    if (endian != "little" && endian != "big") refuse_member(configuration, "endian");
    type.swapped = endian == "big" && type.bytes() > 1;
    for (TileCodec& codec : chain) codec.differences.swapped = type.swapped;
  }

  void add_sharding(const Json& configuration) {
    if (std::ranges::count(chain, CodecKind::delta, &TileCodec::kind) > 0)
      throw InputError{"it takes differences across a shard, which flowrun doesn't read"};
    const Shape chunk = chunk_shape_in(configuration, "chunk_shape", shape_);
    Shape index_shape;
    for (size_t k = 0; k < chunk.size(); ++k) {
      if (shape_[k] % chunk[k] != 0) refuse_member(configuration, "chunk_shape");
      index_shape.push_back(shape_[k] / chunk[k]);
    }
    if (elements(index_shape) > kMostChunksInAShard) {
      throw InputError{fmt::format("a shard has {} chunks, and the limit is {}",
                                   elements(index_shape), kMostChunksInAShard)};
    }
    const ChainReader inner{configuration, "codecs", chunk, type.dtype, array_};
    const ChainReader index{configuration, "index_codecs", concat(index_shape, Shape{2}),
                            DType::uint64, array_};
    const std::set kOfFixedSize{CodecKind::transpose, CodecKind::crc32c, CodecKind::fletcher32};
    for (const TileCodec& codec : index.chain) {
      if (!kOfFixedSize.contains(codec.kind)) refuse_member(configuration, "index_codecs");
    }
    const std::string place = text_in(configuration, "index_location", "end");
    if (place != "start" && place != "end") refuse_member(configuration, "index_location");
    type = inner.type;
    Sharding sharding{
        chunk.empty() ? Tiling{{1}, {1}, type.bytes()} : Tiling{shape_, chunk, type.bytes()},
        inner.chain,
        fill_value_of(array_, type),
        index.chain,
        index.type.swapped,
        place == "start"};
    chain.push_back(
        {.kind = CodecKind::shard, .sharding = std::make_shared<Sharding>(std::move(sharding))});
  }

  Shape shape_;
  const Json& array_;
  int64_t item_bytes_ = type.bytes();
  bool has_bytes_ = false;
};

// What isn't understood may change what the chunks mean, unless it says otherwise.
void refuse_extensions(const Json& array) {
  static const std::set<std::string> kKnown{
      "zarr_format",     "node_type",           "shape",
      "data_type",       "chunk_grid",          "codecs",
      "fill_value",      "attributes",          "chunk_key_encoding",
      "dimension_names", "storage_transformers"};
  for (const auto& [key, value] : array.items()) {
    if (!kKnown.contains(key) && member(value, "must_understand") != false)
      refuse_unknown("extension", key);
  }
  for (const Json& transformer : member(array, "storage_transformers"))
    refuse_unknown("storage transformer", Named{transformer}.name);
}

Layout version_3(const Json& array) {
  refuse_extensions(array);
  Layout layout{type_in(array, "data_type"), sizes_in(array, "shape", 0), {}};
  for (const char* key : {"chunk_grid", "chunk_key_encoding"}) {
    if (!array.contains(key)) refuse_member(array, key);
  }
  const Named grid{array["chunk_grid"]};
  if (grid.name != "regular") refuse_unknown("chunk grid", grid.name);
  layout.chunk = chunk_shape_in(grid.configuration, "chunk_shape", layout.shape);
  const Named keys{array["chunk_key_encoding"]};
  if (keys.name != "default" && keys.name != "v2") refuse_unknown("key encoding", keys.name);
  layout.keys_start_with_c = keys.name == "default";
  layout.separator =
      separator_in(keys.configuration, "separator", layout.keys_start_with_c ? "/" : ".");
  const ChainReader codecs{array, "codecs", layout.chunk, layout.type.dtype, array};
  layout.codecs = codecs.chain;
  layout.type = codecs.type;
  return layout;
}

Layout version_2(const Json& array) {
  Layout layout{type_in(array, "dtype"), sizes_in(array, "shape", 0), {}};
  layout.chunk = chunk_shape_in(array, "chunks", layout.shape);
  layout.separator = separator_in(array, "dimension_separator", ".");
  const std::string order = text_in(array, "order");
  if (order != "C" && order != "F") refuse_member(array, "order");
  if (order == "F" && layout.shape.size() > 1) {
    layout.codecs.push_back({.kind = CodecKind::transpose,
                             .item_bytes = layout.type.bytes(),
                             .shape = layout.chunk,
                             .order = reversed_axes(layout.shape.size())});
  }
  for (const Json& filter : codecs_in(array, "filters"))
    add_common_codec(text_in(filter, "id"), filter, layout.codecs);
  if (const Json& compressor = member(array, "compressor"); !compressor.is_null())
    add_common_codec(text_in(compressor, "id"), compressor, layout.codecs);
  return layout;
}

}  // namespace

std::string Layout::key_of(std::span<const int64_t> position) const {
  if (shape.empty()) return keys_start_with_c ? "c" : "0";
  const std::string numbers = fmt::to_string(fmt::join(position, {&separator, 1}));
  return keys_start_with_c ? std::string{'c', separator} + numbers : numbers;
}

Layout layout_from(const Json& array) {
  const Json& version = member(array, "zarr_format");
  if (version != 2 && version != 3) refuse_member(array, "zarr_format");
  Layout layout = version == 2 ? version_2(array) : version_3(array);
  layout.fill = fill_value_of(array, layout.type);
  return layout;
}

}  // namespace flowrun::zarr
