// TIFF and BigTIFF: where a series' samples lie, and how they are encoded.
#include <fcntl.h>

#include <bit>

#include "runtime/base/scratch.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/formats/datasets.hpp"
#include "runtime/io/formats/decoder_pool.hpp"
#include "runtime/io/formats/tiff/series.hpp"

namespace flowrun {
namespace tiff {
namespace {

constexpr const char* kPages = "pages";

[[noreturn]] void refuse_variant(std::string_view what) {
  throw InputError{fmt::format("flowrun doesn't read TIFF with {}; {}", what, kReadInPython)};
}

DType sample_type(const Image& image) {
  const int bits = image.bits;
  const int format = image.sample_format;
  const bool is_whole = bits >= 8 && std::has_single_bit(static_cast<unsigned>(bits));
  if (format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) {
    if (is_whole && bits <= 64) return dtype_of(Kind::unsigned_int, bits);
    if (bits >= 1 && bits < 16)
      return bits == 1 ? DType::boolean : bits < 8 ? DType::uint8 : DType::uint16;
  }
  if (format == SAMPLEFORMAT_INT && is_whole && bits <= 64) return dtype_of(Kind::signed_int, bits);
  if (format == SAMPLEFORMAT_IEEEFP && is_whole && bits >= 16 && bits <= 64)
    return dtype_of(Kind::real, bits);
  if (format == SAMPLEFORMAT_COMPLEXIEEEFP && (bits == 64 || bits == 128))
    return dtype_of(Kind::complex, bits);
  if (format == SAMPLEFORMAT_COMPLEXINT && (bits == 16 || bits == 32))
    return bits == 16 ? DType::cint8 : DType::cint16;
  refuse_variant(fmt::format("samples of {} bits with a SampleFormat of {}", bits, format));
}

// Pages of one Image that are stored alike.
class Run {
 public:
  Run(std::string path, std::vector<Page> pages)
      : path_{std::move(path)},
        pages_{std::move(pages)},
        image_{pages_[0].image},
        storage_{pages_[0].storage},
        item_bytes_{bytes_of(sample_type(image_), 1)},
        row_{storage_.tile_width, image_.is_planar ? 1 : image_.samples},
        tile_shape_{
            Image{storage_.tile_height, storage_.tile_width, image_.samples, 0, 0, image_.is_planar}
                .shape()} {
    if (image_.is_planar) tile_shape_[0] = 1;
  }

  int64_t size() const { return std::ssize(pages_); }

  bool is_plain() const {
    const auto is_whole = [](const Page& page) {
      return std::ranges::count(page.tiles, 0, &Range::end) == 0;
    };
    return storage_.compression == COMPRESSION_NONE && !storage_.is_tiled &&
           !storage_.needs_library && !is_packed() && std::ranges::all_of(pages_, is_whole);
  }

  // Before anything is allocated for them.
  void check_against(int64_t file_size) const {
    constexpr int64_t kBestRatio = 1 << 16;  // beyond zstd's, for a run of one byte
    const int64_t ratio = storage_.compression == COMPRESSION_NONE ? 1 : kBestRatio;
    for (int64_t k = 0; k < size() * tiles_in_a_page(); ++k) {
      const Range bytes = bytes_of_tile(k);
      if (bytes.end > file_size)
        throw InputError{
            fmt::format("it is truncated: {} ends past the end of the file", name_of_tile(k))};
      if (bytes.end > 0 && (!storage_.needs_library || bytes.empty()) &&
          bytes.size() < ceil_div(times(rows_of(k), stored_row_bytes()), ratio))
        throw InputError{
            fmt::format("it is damaged: {} has too few bytes for its pixels", name_of_tile(k))};
    }
  }

  void add_parts(std::vector<FileSource::Part>& parts) const {
    for (int64_t k = 0; k < size() * tiles_in_a_page(); ++k) {
      const int64_t offset = bytes_of_tile(k).begin;
      if (parts.empty() || parts.back().offset + parts.back().bytes != offset)
        parts.push_back({path_, offset, 0});
      parts.back().bytes += rows_of(k) * stored_row_bytes();
    }
  }

  // The pages' own axes are the last of `shape`, but for any of one entry.
  Tiling grid_for(const Shape& shape) const {
    Tiling grid{shape, Shape(shape.size(), 1), item_bytes_};
    const Shape page = image_.shape();
    size_t axis = shape.size();
    for (size_t own = page.size(); own-- > 0;) {
      if (page[own] == 1 && tile_shape_[own] == 1) continue;
      while (axis > 0 && shape[axis - 1] == 1 && page[own] != 1) --axis;
      if (axis == 0 || shape[axis - 1] != page[own]) {
        throw InputError{
            fmt::format("its description has the shape {}, which cuts across its pages; set "
                        "dataset: {} to read those",
                        shape_text(shape), kPages)};
      }
      grid.tile[--axis] = tile_shape_[own];
    }
    return grid;
  }

  std::vector<TileCodec> codecs(bool is_swapped) const {
    using enum TileCodec::Kind;
    std::vector<TileCodec> chain;
    const auto add_for_rows = [&](TileCodec::Kind kind) {
      chain.push_back({.kind = kind,
                       .item_bytes = item_bytes_,
                       .differences = {.swapped = is_swapped},
                       .shape = row_,
                       .bits = image_.bits});
    };
    const int predictor = storage_.predictor;
    if (is_packed()) add_for_rows(packed_bits);
    if (predictor != PREDICTOR_NONE) {
      if (is_packed() || is_complex(sample_type(image_)) ||
          (predictor != PREDICTOR_HORIZONTAL && predictor != PREDICTOR_FLOATINGPOINT))
        refuse_variant(fmt::format("predictor {} on samples of {} bits", predictor, image_.bits));
      add_for_rows(predictor == PREDICTOR_HORIZONTAL ? row_delta : float_delta);
    }
    const int compression = storage_.compression;
    if (compression == COMPRESSION_NONE) return chain;
    chain.push_back({compression == COMPRESSION_LZW        ? lzw
                     : compression == COMPRESSION_PACKBITS ? packbits
                     : compression == COMPRESSION_ZSTD     ? zstd
                                                           : zlib});
    return chain;
  }

  // Writers may count more bytes for a tile that isn't compressed than it needs.
  std::optional<TileLocation> where(int64_t tile) const {
    const Range bytes = bytes_of_tile(tile);
    if (bytes.end == 0) return std::nullopt;
    const int64_t rows = rows_of(tile);
    return TileLocation{
        path_, bytes.begin,
        storage_.compression == COMPRESSION_NONE ? rows * stored_row_bytes() : bytes.size(), 0,
        (storage_.tile_height - rows) * elements(row_) * item_bytes_};
  }

  void decode_with(DecoderPool<Reader>& readers, int64_t tile, Bytes to) const {
    if (bytes_of_tile(tile).end == 0) return static_cast<void>(std::ranges::fill(to, 0));
    if (storage_.compression == COMPRESSION_PACKBITS && storage_.predictor != PREDICTOR_NONE)
      refuse_variant("PackBits and a predictor, beside pages that need libtiff");
    const Page& page = pages_[tile / tiles_in_a_page()];
    const auto size = static_cast<size_t>(rows_of(tile) * stored_row_bytes());
    const Scratch<u8> packed{is_packed() ? size : 1};
    const Bytes rows = is_packed() ? Bytes{packed.data(), size} : to.first(size);
    readers.use(
        path_, [&](const Reader& reader) { return reader.directory() == page.directory; },
        [&](Reader& reader) {
          if (reader.decode(page, tile % tiles_in_a_page(), rows) != size)
            throw InputError{"it is damaged or short"};
        });
    if (is_packed())
      decode_up_to({.kind = TileCodec::Kind::packed_bits,
                    .item_bytes = item_bytes_,
                    .shape = row_,
                    .bits = image_.bits},
                   rows, to);
  }

  std::string name_of_tile(int64_t tile) const {
    return fmt::format("{} {} of the page at byte {}", storage_.is_tiled ? "tile" : "strip",
                       tile % tiles_in_a_page(), pages_[tile / tiles_in_a_page()].directory);
  }

  int64_t index_bytes() const {
    return size() * static_cast<int64_t>(sizeof(Page) + tiles_in_a_page() * sizeof(Range));
  }

 private:
  bool is_packed() const { return image_.bits % 8 != 0; }
  int64_t tiles_in_a_page() const { return std::ssize(pages_[0].tiles); }
  Range bytes_of_tile(int64_t tile) const {
    return pages_[tile / tiles_in_a_page()].tiles[tile % tiles_in_a_page()];
  }
  int64_t stored_row_bytes() const { return ceil_div(times(elements(row_), image_.bits), 8); }

  int64_t rows_of(int64_t tile) const {
    const int64_t above =
        tile % ceil_div(image_.height, storage_.tile_height) * storage_.tile_height;
    return storage_.is_tiled ? storage_.tile_height
                             : std::min(storage_.tile_height, image_.height - above);
  }

  std::string path_;
  std::vector<Page> pages_;
  Image image_;
  Storage storage_;
  int64_t item_bytes_;
  Shape row_;  // of a tile: its pixels, and their samples
  Shape tile_shape_;
};

using Runs = std::vector<std::shared_ptr<const Run>>;

Runs runs_of(const std::string& path, const Series& series, std::span<const Page> pages,
             int64_t file_size) {
  Runs runs;
  std::vector<Page> alike;
  for (size_t k = 0; k < series.pages.size(); ++k) {
    const Page& page = alike.emplace_back(pages[series.pages[k]]);
    if (!page.problem.empty()) refuse_variant(page.problem);
    if (k + 1 < series.pages.size() && pages[series.pages[k + 1]].storage == page.storage) continue;
    runs.emplace_back(std::make_shared<Run>(path, std::exchange(alike, {})))
        ->check_against(file_size);
  }
  return runs;
}

StoredArray stored_array(const std::shared_ptr<const Run>& run, const Shape& shape, bool is_swapped,
                         bool by_library) {
  struct Maker {
    void make(const Shape& origin, Bytes to) {
      run->decode_with(readers, grid.number_at(origin), to);
    }

    std::shared_ptr<const Run> run;
    Tiling grid;
    DecoderPool<Reader> readers{};
  };
  StoredArray array{run->grid_for(shape)};
  if (by_library) {
    array = made_by<Maker>(array.grid,
                           [run, grid = array.grid] { return std::make_shared<Maker>(run, grid); });
    array.is_chunked = true;
  } else {
    array.codecs = run->codecs(is_swapped);
    array.where = [run](int64_t tile) { return run->where(tile); };
  }
  array.name = [run](int64_t tile) { return run->name_of_tile(tile); };
  array.index_bytes = run->index_bytes();
  return array;
}

std::vector<std::string> names_of(std::span<const Series> all) {
  std::vector<std::string> names;
  for (size_t k = 0; k < all.size(); ++k) names.push_back(std::to_string(k));
  return names;
}

// Some writers don't mark their thumbnails and levels, which are then told by their size:
// smaller, and in the same proportions to within a pixel.
Series chosen(std::span<const Page> pages, const std::string& dataset) {
  const std::vector<Series> all = dataset == kPages ? undescribed_series(pages) : series_in(pages);
  const std::vector<std::string> names = names_of(all);
  const Image& first = pages[all[0].pages[0]].image;
  const bool has_one = std::ranges::all_of(std::span{all}.subspan(1), [&](const Series& other) {
    const Image& image = pages[other.pages[0]].image;
    return image.height < first.height && image.width < first.width &&
           std::abs(times(image.height, first.width) - times(image.width, first.height)) <
               std::max(first.height, first.width) &&
           other.pages.size() <= all[0].pages.size();
  });
  if (dataset == kPages && !has_one) throw InputError{"its pages differ in shape or type"};
  const auto name = dataset == kPages || (dataset.empty() && has_one)
                        ? names.begin()
                        : std::ranges::find(names, dataset);
  if (name == names.end()) refuse_dataset(dataset, names);
  const Series& series = all[name - names.begin()];
  if (const Page& page = pages[series.pages[0]]; !page.problem.empty())
    refuse_variant(page.problem);
  if (dataset == kPages && series.pages.size() == 1)
    return {series.pages, concat({1}, series.shape), ' ' + series.axes};
  if (series.problem.empty()) return series;
  throw InputError{fmt::format("{}; set dataset: {} to read this file's pages as frames",
                               series.problem, kPages)};
}

Metadata metadata_of(const Series& series) {
  Metadata meta;
  for (size_t axis = 0; axis < series.axes.size() && series.axes.size() == series.shape.size();
       ++axis) {
    const char letter = series.axes[axis];
    const auto* known = std::ranges::find(kAxisNames, letter, &AxisName::letter);
    if (known != std::end(kAxisNames) && std::ranges::count(series.axes, letter) == 1)
      meta.set_axis(axis, {.dimension = {known->name}});
  }
  return meta;
}

FoundArray locate(const std::string& path, const std::string& dataset, Allowance) {
  Reader reader{path};
  const std::vector<Page> pages = reader.pages();
  const Series series = chosen(pages, dataset);
  const int64_t file_size = File::open(path, O_RDONLY).size();
  const Runs runs = runs_of(path, series, pages, file_size);
  const Image& image = pages[series.pages[0]].image;
  const DType dtype = sample_type(image);
  const bool by_library =
      std::ranges::any_of(series.pages, [&](size_t k) { return pages[k].storage.needs_library; });
  const bool is_swapped = reader.is_swapped() && !by_library && image.bits / parts_of(dtype) >= 16;
  FoundArray found{{dtype, is_swapped, series.shape, metadata_of(series)}};
  const bool is_plain = std::ranges::all_of(runs, &Run::is_plain);
  for (size_t k = 0; is_plain && k < runs.size(); ++k) runs[k]->add_parts(found.parts);
  if (series.repeats > 1) {
    if (found.parts.size() != 1)
      throw InputError{
          "it is truncated: it has one page of a stack, and the others can't be found"};
    FileSource::Part& all = found.parts[0];
    all.bytes = times(all.bytes, series.repeats);
    if (all.offset + all.bytes > file_size)
      throw InputError{
          fmt::format("it is truncated: its description promises {} images", series.repeats)};
  }
  if (is_plain) return found;
  Shape shape = series.shape.empty() ? Shape{1} : series.shape;
  if (runs.size() > 1 && shape[0] != std::ssize(series.pages))
    throw InputError{fmt::format(
        "its pages are stored in different ways; set dataset: {} to read them as frames", kPages)};
  for (const auto& run : runs) {
    if (runs.size() > 1) shape[0] = run->size();
    found.joined.emplace_back(
        std::make_shared<StoredArray>(stored_array(run, shape, is_swapped, by_library)));
  }
  return found;
}

// None if there is only one.
std::vector<std::string> datasets(const std::string& path) {
  const std::vector<Series> all = series_in(Reader{path}.pages());
  return all.size() > 1 ? names_of(all) : std::vector<std::string>{};
}

}  // namespace
}  // namespace tiff

Format tiff_format() {
  return {.name = "tiff",
          .extensions = {".tif", ".tiff"},
          .read_header = nullptr,
          .written_as = tiff::written_as,
          .make_sink = tiff::make_sink,
          .locate = tiff::locate,
          .datasets = tiff::datasets};
}

}  // namespace flowrun
