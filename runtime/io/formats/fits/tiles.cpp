// A tile-compressed image is a table with a row for each tile, whose bytes lie in the table's heap.
#include <array>
#include <bit>
#include <cmath>

#include "runtime/base/scratch.hpp"
#include "runtime/base/text.hpp"
#include "runtime/expr/codec.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/fits/hdu.hpp"

namespace flowrun::fits {
namespace {

using CodecKind = TileCodec::Kind;

// The standard's sequence of random numbers, from a tile's own start.
class Dither {
 public:
  explicit Dither(int64_t tile) { restart(tile % kCount); }

  // The next ones, up to so many.
  std::span<const f32> take(int64_t most) {
    if (next_ == kCount) restart((seed_ + 1) % kCount);
    const int64_t count = std::min(most, kCount - next_);
    return std::span{numbers()}.subspan(std::exchange(next_, next_ + count), count);
  }

 private:
  static constexpr int64_t kCount = 10'000;

  static const std::array<f32, kCount>& numbers() {
    static const auto kNumbers = [] {
      constexpr int64_t kModulus = 2'147'483'647;
      std::array<f32, kCount> all{};
      int64_t state = 1;
      for (f32& number : all) {
        state = 16'807 * state % kModulus;
        number = static_cast<f32>(static_cast<double>(state) / kModulus);
      }
      return all;
    }();
    return kNumbers;
  }

  void restart(int64_t seed) {
    seed_ = seed;
    next_ = static_cast<int64_t>(numbers()[seed] * 500);
  }

  int64_t seed_ = 0;
  int64_t next_ = 0;
};

// How one tile's integers stand for floats.
struct Quantization {
  template <class Float>
  void undo(std::span<const i32> levels, Float* to) {
    while (!levels.empty()) {
      const std::span<const f32> noise = dither.take(std::ssize(levels));
      for (size_t k = 0; k < noise.size(); ++k) {
        const double level = levels[k];
        const auto value =
            static_cast<Float>((is_dithered ? level - noise[k] + 0.5 : level) * scale + zero);
        to[k] = level == blank ? Float{NAN} : level == exact_zero ? Float{0} : value;
      }
      levels = levels.subspan(noise.size());
      to += noise.size();
    }
  }

  double scale;
  double zero;
  double blank;       // NaN if there is none
  double exact_zero;  // likewise
  bool is_dithered;
  Dither dither;
};

template <class Stored>
void widen(const u8* from, bool swapped, std::span<i32> to) {
  for (size_t k = 0; k < to.size(); ++k) {
    Stored item = 0;
    std::memcpy(&item, from + k * sizeof item, sizeof item);
    to[k] = swapped ? codec::swapped(item) : item;
  }
}

template <class Item>
void narrow(std::span<const i32> from, i32 shift, Item* to) {
  using Limits = std::numeric_limits<std::conditional_t<sizeof(Item) < 4, Item, i32>>;
  for (size_t k = 0; k < from.size(); ++k)
    to[k] = std::clamp<i32>(from[k], Limits::min() + shift, Limits::max() + shift) - shift;
}

template <class Item>
void swap_each(Item* items, int64_t count) {
  for (int64_t k = 0; k < count; ++k) items[k] = codec::swapped(items[k]);
}

// A value that is a column, or else a card.
struct PerTile {
  double in(std::string_view row) const { return column ? column->number_in(row) : constant; }
  bool exists() const { return column || !std::isnan(constant); }

  std::optional<Column> column;
  double constant;
};

// The image is given big-endian, like any other in FITS. Small tiles, such as the usual rows, are
// taken in groups.
class Tiles {
 public:
  explicit Tiles(const Hdu& table)
      : dtype_{table.dtype()},
        own_{table.shape(), {}, bytes_of(dtype_, 1)},
        row_bytes_{table.cards.count("NAXIS1", 1)},
        rows_offset_{table.offset},
        columns_{columns_of(table)} {
    const Cards& cards = table.cards;
    for (size_t axis = 0; axis < own_.shape.size(); ++axis) {
      const size_t number = own_.shape.size() - axis;
      const int64_t size = own_.shape[axis];
      own_.tile.push_back(
          std::min(size, cards.count("ZTILE" + std::to_string(number), 1, number == 1 ? size : 1)));
    }
    if (own_.count() != cards.count("NAXIS2", 0) || !has_array("COMPRESSED_DATA"))
      throw InputError{"its header contradicts itself: its table doesn't list its image's tiles"};
    heap_ = {table.offset + cards.count("THEAP", 0, row_bytes_ * own_.count()),
             table.offset + table.bytes};
    choose_codecs(cards);
    read_quantization(cards);
    // PLIO and HCOMPRESS have no such limit.
    constexpr int64_t kBestRatio = 1 << 16;
    const bool is_bounded = !gives_integers() || codecs_[0].kind == CodecKind::rice;
    if (is_bounded && elements(own_.shape) / kBestRatio > table.bytes)
      throw InputError{"it is damaged: its table has too few bytes for its image"};
  }

  const std::vector<TileCodec>& codecs() const { return codecs_; }
  Tiling grid() const {
    Tiling groups = own_;
    const size_t axis = group_axis();
    const int64_t count =
        std::clamp<int64_t>(256 * KiB / own_.tile_bytes(), 1, own_.tiles_along(axis));
    groups.tile[axis] *= count;
    return groups;
  }

  void make(const File& file, const Tiling& groups, const Shape& origin, Bytes to) const {
    const size_t axis = group_axis();
    const int64_t first = own_.number_at(origin);
    const int64_t count = ceil_div(groups.extent_at(origin)[axis], own_.tile[axis]);
    const int64_t pitch = elements(std::span{groups.tile}.subspan(axis + 1)) * own_.item_bytes;
    const std::string rows = bytes_at(file, rows_offset_ + first * row_bytes_, count * row_bytes_);
    Shape place = origin;
    for (int64_t k = 0; k < count; ++k, place[axis] += own_.tile[axis]) {
      try {
        const Shape extent = own_.extent_at(place);
        const Scratch<u8> items(elements(extent) * own_.item_bytes);
        decode_tile(file, first + k, std::string_view{rows}.substr(k * row_bytes_, row_bytes_),
                    {items.data(), static_cast<size_t>(elements(extent) * own_.item_bytes)});
        put_box(items.data(), extent, groups.tile, &to[k * own_.tile[axis] * pitch]);
      } catch (const InputError& error) {
        throw InputError{fmt::format("in tile {}, {}", first + k + 1, error.what())};
      }
    }
  }

 private:
  // Neighbours along it are neighbours in the table.
  size_t group_axis() const {
    size_t axis = own_.shape.size() - 1;
    while (axis > 0 && own_.tiles_along(axis) == 1) --axis;
    return axis;
  }

  bool has_array(const std::string& name) const {
    return columns_.contains(name) && columns_.at(name).type_in_heap != 0;
  }

  void choose_codecs(const Cards& cards) {
    const auto parameter = [&](std::string_view name, int64_t fallback) {
      for (int k = 1; cards.has("ZNAME" + std::to_string(k)); ++k) {
        if (lower_case(cards.text("ZNAME" + std::to_string(k))) == name)
          return cards.count("ZVAL" + std::to_string(k), 0);
      }
      return fallback;
    };
    const std::string name = cards.text("ZCMPTYPE");
    if (name == "RICE_1" || name == "RICE_ONE") {
      codecs_ = {{.kind = CodecKind::rice,
                  .item_bytes = parameter("bytepix", 4),
                  .block_items = parameter("blocksize", 32)}};
      if (const int64_t bytes = codecs_[0].item_bytes; bytes != 1 && bytes != 2 && bytes != 4)
        throw InputError{fmt::format("flowrun doesn't read RICE_1 with a BYTEPIX of {}", bytes)};
    } else if (name == "HCOMPRESS_1") {
      codecs_ = {{CodecKind::hcompress, 4, parameter("smooth", 0) != 0 ? 1 : 0}};
    } else if (name == "PLIO_1") {
      codecs_ = {{CodecKind::plio, 4}};
      // It holds nothing negative, so CFITSIO gives it unsigned numbers as they are.
      if (dtype_ == DType::int16 && cards.number("BZERO") == 32768) shift_ = 32768;
    } else if (name == "GZIP_1") {
      codecs_ = {{CodecKind::gzip}};
    } else if (name == "GZIP_2") {
      codecs_ = {{CodecKind::shuffle}, {CodecKind::gzip}};
    } else if (name != "NOCOMPRESS") {
      throw InputError{fmt::format("its tiles use {:?}, which flowrun doesn't read", name)};
    }
    if (columns_.contains("NULL_PIXEL_MASK"))
      throw InputError{"its tiles have a NULL_PIXEL_MASK, which flowrun doesn't read"};
  }

  void read_quantization(const Cards& cards) {
    const auto per_tile = [&](const std::string& name) {
      return PerTile{columns_.contains(name) ? std::optional{columns_.at(name)} : std::nullopt,
                     cards.number(name).value_or(NAN)};
    };
    method_ = cards.text("ZQUANTIZ");
    scale_ = per_tile("ZSCALE");
    zero_ = per_tile("ZZERO");
    blank_ = per_tile("ZBLANK");
    first_seed_ = cards.count("ZDITHER0", 0, 1) + 9'999;
    is_quantized_ = scale_.exists() && method_ != "NONE";
    if (!is_inexact(dtype_) && (is_quantized_ || blank_.column))
      throw InputError{
          "its integers have a ZSCALE or a ZBLANK for each tile, which flowrun doesn't read"};
    if (is_quantized_ && !is_dithered() && !method_.empty() && method_ != "NO_DITHER")
      throw InputError{fmt::format("its floats use {:?}, which flowrun doesn't read", method_)};
    if (is_quantized_ ? !zero_.exists() : is_inexact(dtype_) && gives_integers())
      throw InputError{"its header contradicts itself: its floats lack a ZSCALE or a ZZERO"};
  }

  bool is_dithered() const {
    return method_ == "SUBTRACTIVE_DITHER_1" || method_ == "SUBTRACTIVE_DITHER_2";
  }
  bool gives_integers() const { return !codecs_.empty() && codecs_.back().kind != CodecKind::gzip; }

  std::string array_in(const File& file, std::string_view row, const std::string& name) const {
    if (!has_array(name)) return "";
    const Column& column = columns_.at(name);
    const auto field = [&](int64_t k) -> u64 {
      if (column.type == 'P') return from_bytes<u32>(row.substr(column.offset + 4 * k), true);
      return from_bytes<u64>(row.substr(column.offset + 8 * k), true);
    };
    if (field(0) == 0) return "";
    const auto count = static_cast<int64_t>(std::min<u64>(field(0), kMaxElements));
    const int64_t begin = heap_.begin + static_cast<int64_t>(std::min<u64>(field(1), kMaxElements));
    const int64_t bytes = Column{0, count, column.type_in_heap, 0}.bytes();
    if (begin + bytes > heap_.end) throw InputError{"it is damaged: it lies outside its table"};
    if (bytes > 16 * own_.tile_bytes() + 4 * KiB)
      throw InputError{fmt::format("it has {} bytes, which is too many for its shape", bytes)};
    return bytes_at(file, begin, bytes);
  }

  // A tile that couldn't be quantized is in another column, as it was.
  void decode_tile(const File& file, int64_t tile, std::string_view row, Bytes to) const {
    std::string stored = array_in(file, row, "COMPRESSED_DATA");
    if (stored.empty()) {
      stored = array_in(file, row, "GZIP_COMPRESSED_DATA");
      if (stored.empty()) return decode({}, as_bytes(array_in(file, row, "UNCOMPRESSED_DATA")), to);
      return decode(std::array{TileCodec{CodecKind::gzip}}, as_bytes(stored), to);
    }
    const size_t count = to.size() / own_.item_bytes;
    const Scratch<u8> items{8 * count};
    const size_t width = decode_items(as_bytes(stored), count, items.data());
    if (!is_quantized_ && !gives_integers() && width * count == to.size())
      return static_cast<void>(std::copy_n(items.data(), to.size(), to.begin()));
    if (width == 8 || (is_inexact(dtype_) && !is_quantized_))
      throw InputError{"it is damaged: its numbers have the wrong size"};
    const Scratch<i32> levels{count};
    const auto to_int32 = width == 1 ? widen<u8> : width == 2 ? widen<i16> : widen<i32>;
    to_int32(items.data(), !gives_integers(), {levels.data(), count});
    convert({levels.data(), count}, tile, row, to.data());
  }

  // Returns the size of an item, which for gzip only the data tells.
  size_t decode_items(ConstBytes stored, size_t count, u8* items) const {
    if (gives_integers()) {
      decode(codecs_, stored, {items, count * codecs_[0].item_bytes});
      return codecs_[0].item_bytes;
    }
    const Scratch<u8> inflated{8 * count};
    if (!codecs_.empty())
      stored = {inflated.data(),
                decode_up_to(codecs_.back(), stored, {inflated.data(), 8 * count})};
    const size_t width = stored.size() / count;
    if (stored.size() % count != 0 || width > 8 || !std::has_single_bit(width))
      throw InputError{"it is damaged or short: it doesn't hold a number for each pixel"};
    const TileCodec shuffle{CodecKind::shuffle, static_cast<int64_t>(width)};
    decode({&shuffle, codecs_.size() / 2}, stored, {items, stored.size()});
    return width;
  }

  void convert(std::span<const i32> levels, int64_t tile, std::string_view row, u8* to) const {
    const auto store = [&]<class Item>(Item) {
      Item* const items = reinterpret_cast<Item*>(to);
      if constexpr (std::is_integral_v<Item>) {
        narrow(levels, shift_, items);
      } else {
        const double exact_zero = method_ == "SUBTRACTIVE_DITHER_2" ? -2'147'483'646.0 : NAN;
        Quantization{scale_.in(row), zero_.in(row), blank_.in(row),
                     exact_zero,     is_dithered(), Dither{first_seed_ + tile}}
            .undo(levels, items);
      }
      swap_each(items, std::ssize(levels));
    };
    if (dtype_ == DType::uint8) return store(u8{});
    if (dtype_ == DType::int16) return store(i16{});
    if (dtype_ == DType::int32) return store(i32{});
    if (dtype_ == DType::int64) return store(i64{});
    dtype_ == DType::float32 ? store(f32{}) : store(f64{});
  }

  void put_box(const u8* from, std::span<const int64_t> box, std::span<const int64_t> room,
               u8* to) const {
    const int64_t from_pitch = elements(box.subspan(1)) * own_.item_bytes;
    const int64_t to_pitch = elements(room.subspan(1)) * own_.item_bytes;
    if (from_pitch == to_pitch)
      return static_cast<void>(std::copy_n(from, box[0] * from_pitch, to));
    for (int64_t k = 0; k < box[0]; ++k)
      put_box(from + k * from_pitch, box.subspan(1), room.subspan(1), to + k * to_pitch);
  }

  DType dtype_;
  Tiling own_;
  int64_t row_bytes_;
  int64_t rows_offset_;
  std::map<std::string, Column> columns_;
  Range heap_;
  std::vector<TileCodec> codecs_;
  i32 shift_ = 0;
  bool is_quantized_ = false;
  std::string method_;
  PerTile scale_{};
  PerTile zero_{};
  PerTile blank_{};
  int64_t first_seed_ = 0;
};

}  // namespace

StoredArray tiled_image(const std::string& path, const Hdu& table) {
  const Tiles tiles{table};
  const Tiling grid = tiles.grid();
  StoredArray array = made_from(path, grid, [=](const File& file, const Shape& origin, Bytes to) {
    tiles.make(file, grid, origin, to);
  });
  array.is_chunked = true;
  array.codecs = tiles.codecs();
  array.working_tiles = 2 + 20 / grid.item_bytes;
  return array;
}

}  // namespace flowrun::fits
